// Puts each thread into one of four linked lists, with nodes taken a wave at a time.
RWStructuredBuffer<uint> used;
RWStructuredBuffer<uint> heads;
RWStructuredBuffer<uint2> nodes;

[numthreads(64, 1, 1)]
void main(uint thread : SV_DispatchThreadID)
{
    uint lanes = WaveActiveCountBits(true);
    uint node = 0;
    if (WaveIsFirstLane())
        InterlockedAdd(used[0], lanes, node);
    node = WaveReadLaneFirst(node) + WavePrefixCountBits(true);
    uint next;
    InterlockedExchange(heads[thread * thread % 4], node + 1, next);
    nodes[node] = uint2(thread, next);
}
