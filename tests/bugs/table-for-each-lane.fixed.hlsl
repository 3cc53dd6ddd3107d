// Each thread looks its key up in the table of its own material.
StructuredBuffer<uint> tables[4];
RWStructuredBuffer<uint> colors;

[numthreads(64, 1, 1)]
void main(uint tid : SV_GroupIndex)
{
    uint material = tid * 7 % 4;
    colors[tid] = tables[NonUniformResourceIndex(material)][tid];
}
