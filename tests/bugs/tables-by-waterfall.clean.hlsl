// Each turn serves the lanes of one material, so the index needs no NonUniformResourceIndex.
StructuredBuffer<uint> tables[4];
RWStructuredBuffer<uint> colors;

[numthreads(64, 1, 1)]
void main(uint tid : SV_GroupIndex)
{
    uint material = tid * 7 % 4;
    for (bool done = false; !done;)
    {
        uint served = WaveReadLaneFirst(material);
        if (served == material)
        {
            colors[tid] = tables[served][tid];
            done = true;
        }
    }
}
