//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 8192,1,1

// A waterfall loop: the lanes that have the first lane's material shade it and leave, until none is left.
//
// Options: --buffer materials=random:64:1

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=4, stride=4):name=materials
StructuredBuffer<uint4> materials;

//TEST_INPUT:ubuffer(count=524288, stride=4):name=shades
RWStructuredBuffer<uint> shades;

static const uint THREADS = 64;
static const uint LAYERS = 4;
static const uint KINDS = 8;

uint mix(uint x)
{
    x ^= x >> 16;
    x *= 0x7feb352du;
    x ^= x >> 15;
    x *= 0x846ca68bu;
    return x ^ (x >> 16);
}

// Adds every lane's value to the workgroup's checksum word, with one atomic per wave.
void addToChecksum(uint group, uint value)
{
    uint sum = WaveActiveSum(value);
    if (WaveIsFirstLane())
        InterlockedAdd(checksum[group & 3], sum);
}

[numthreads(THREADS, 1, 1)]
void computeMain(uint3 groupId : SV_GroupID, uint3 threadId : SV_DispatchThreadID)
{
    uint shade = threadId.x;
    for (uint layer = 0; layer < LAYERS; layer++)
    {
        uint own = (groupId.x + mix(threadId.x * LAYERS + layer) % KINDS) % 64;
        for (;;)
        {
            uint first = WaveReadLaneFirst(own);
            if (first == own)
            {
                uint4 material = materials[first];
                shade = (shade * material.x + material.y) ^ (shade >> 3) * material.z + material.w;
                break;
            }
        }
    }
    shades[threadId.x] = shade;
    addToChecksum(groupId.x, shade * (2 * threadId.x + 1));
}

// CHECK: type: uint32_t
// CHECK-NEXT: 4036015465
// CHECK-NEXT: 1363438047
// CHECK-NEXT: 4285588303
// CHECK-NEXT: 2051833267
