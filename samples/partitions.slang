//TEST:COMPARE_COMPUTE:-vk -compute -output-using-type

// Partitions. WaveMatch gives each lane the mask of the lanes that hold the same key, and a
// multi-prefix op then scans within each of those sets at once. The last lane of a set knows its
// total, so the wave needs one atomic for each key instead of one for each lane.
//
// Stop at the wave ops with `until wave-op`, and try `print/b peers.x`.

//TEST_INPUT:ubuffer(data=[3 8 1 6 6 9 4 7 2 5 11 10 13 12 14 1 20 3 3 8 15 16 17 2 4 4 19 21 6 7 18 5], stride=4):name=values
StructuredBuffer<uint> values;
//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=totalOfKey
RWStructuredBuffer<uint> totalOfKey;

[MaximallyReconverges]
[numthreads(32, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    uint value = values[thread];
    uint key = value % 4;

    uint4 peers = WaveMatch(key);
    uint before = WaveMultiPrefixSum(value, peers);
    uint rank = WaveMultiPrefixSum(1u, peers);
    uint4 counts = countbits(peers);
    if (rank + 1 == counts.x + counts.y + counts.z + counts.w)
        InterlockedAdd(totalOfKey[key], before + value);
}
