//TEST:COMPARE_COMPUTE:-vk -compute -output-using-type

// A loop that loses lanes. Each thread halves its number until nothing is left, so lanes leave at
// different turns, and the wave goes round until its last lane is done. A wave op in the body
// counts only the lanes that are still there.
//
// Try `until iteration` a few times, and then `why` for a lane that has left.

//TEST_INPUT:ubuffer(data=[3 8 1 6 6 9 4 7 2 5 11 10 13 12 14 1 20 3 3 8 15 16 17 2 4 4 19 21 6 7 18 5], stride=4):name=values
StructuredBuffer<uint> values;
//TEST_INPUT:ubuffer(data=[0 0 0 0 0 0], stride=4):out,name=lanesInTurn
RWStructuredBuffer<uint> lanesInTurn;

[MaximallyReconverges]
[numthreads(32, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    uint rest = values[thread];
    uint turn = 0;
    while (rest > 0)
    {
        uint lanes = WaveActiveCountBits(true);
        if (WaveIsFirstLane())
            InterlockedAdd(lanesInTurn[turn], lanes);
        rest /= 2;
        turn++;
    }
}
