// Gives each thread its place in a row of 32.
RWStructuredBuffer<uint> columns;

[WaveSize(32)]
[numthreads(64, 1, 1)]
void main(uint thread : SV_GroupIndex)
{
    uint column = WaveGetLaneIndex();
    uint offset = column * 4;
    columns[thread] = offset;
}
