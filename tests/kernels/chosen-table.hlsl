// A variable holds one of two buffers, so the read has no NonUniform mark.
RWStructuredBuffer<uint> tables[2];
RWStructuredBuffer<uint> colors;

[numthreads(8, 1, 1)]
void main(uint tid : SV_GroupIndex)
{
    RWStructuredBuffer<uint> table = tables[NonUniformResourceIndex(0)];
    if (tid % 3 == 0)
        table = tables[NonUniformResourceIndex(1)];
    colors[tid] = table[tid];
}
