//TEST:COMPARE_COMPUTE:-vk -compute -output-using-type

// A waterfall loop. Some things need an index that is the same in every lane. Each turn takes the
// first active lane's index, serves all the lanes that share it, and lets them leave. The loop
// turns once for each different index in the wave.
//
// Watch `current` with `display current`, and the mask shrink from turn to turn.

//TEST_INPUT:ubuffer(data=[2 2 0 3 0 2 1 1 3 0 2 2 1 0 3 2], stride=4):name=materials
StructuredBuffer<uint> materials;
//TEST_INPUT:ubuffer(data=[100 200 300 400], stride=4):name=brightness
StructuredBuffer<uint> brightness;
//TEST_INPUT:ubuffer(count=16, stride=4):out,name=shades
RWStructuredBuffer<uint> shades;

uint shade(uint material, uint thread)
{
    uint base = brightness[material];
    return base + thread;
}

[MaximallyReconverges]
[numthreads(16, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    uint material = materials[thread];
    uint result = 0;
    for (;;)
    {
        uint current = WaveReadLaneFirst(material);
        if (current == material)
        {
            result = shade(current, thread);
            break;
        }
    }
    shades[thread] = result;
}
