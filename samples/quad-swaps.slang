//TEST:COMPARE_COMPUTE:-vk -compute -output-using-type

// Quad swaps. Each four lanes in a row form a 2x2 quad:   0 1
//                                                         2 3
// A swap reads the neighbour across X, across Y or across the diagonal, which is how a GPU finds
// slopes. Here each thread gets its quad's two slopes and its sum.
//
// Stop at each swap with `until wave-op` to see which lane reads which.

//TEST_INPUT:ubuffer(data=[10 12 15 21 4 4 9 1 30 20 10 0 7 8 9 10], stride=4):name=heights
StructuredBuffer<int> heights;
//TEST_INPUT:ubuffer(count=16, stride=16):out,name=slopes
RWStructuredBuffer<int4> slopes;

[numthreads(16, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    int height = heights[thread];
    int beside = QuadReadAcrossX(height);
    int below = QuadReadAcrossY(height);
    int opposite = QuadReadAcrossDiagonal(height);
    int corner = QuadReadLaneAt(height, 0);

    int slopeX = (thread & 1) == 0 ? beside - height : height - beside;
    int slopeY = (thread & 2) == 0 ? below - height : height - below;
    slopes[thread] = int4(slopeX, slopeY, height + beside + below + opposite, corner);
}
