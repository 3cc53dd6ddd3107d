// Appends the numbers of the threads that pass a test to a list, with one atomic a wave.
RWStructuredBuffer<uint> count;
RWStructuredBuffer<uint> list;

[numthreads(128, 1, 1)]
void main(uint thread : SV_DispatchThreadID)
{
    bool keep = thread % 3 != 1;
    uint votes = WaveActiveCountBits(keep);
    uint start = 0;
    if (WaveIsFirstLane())
        InterlockedAdd(count[0], votes, start);
    start = WaveReadLaneFirst(start);
    uint slot = start + WavePrefixCountBits(keep);
    if (keep)
        list[slot] = thread + 1;
}
