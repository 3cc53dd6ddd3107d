// A float4, a ballot and a 64-bit value, each too wide for a column of digits.
RWStructuredBuffer<float4> colours;
RWStructuredBuffer<uint64_t> keys;

[numthreads(64, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    float t = thread / 63.0;
    float4 colour = float4(t, sin(t * 9), 1 / (thread - 5.0), sqrt(0.9 - t));
    uint4 bright = WaveActiveBallot(colour.y > 0.5);
    uint64_t key = (uint64_t(1) << 60) + thread * thread % 37;
    colours[thread] = QuadReadAcrossX(colour);
    keys[thread] = key + bright.x;
}
