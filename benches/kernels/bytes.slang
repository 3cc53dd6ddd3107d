//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 4096,1,1

// A filter of eight taps over signed bytes, whose sums are clamped and stored as bytes again.
//
// Options: --buffer samples=random:1048584:1 --buffer taps=random:32:2

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=4, stride=4):name=samples
StructuredBuffer<int8_t> samples;

//TEST_INPUT:ubuffer(count=4, stride=4):name=taps
StructuredBuffer<int8_t> taps;

//TEST_INPUT:ubuffer(count=1048576, stride=4):name=filtered
RWStructuredBuffer<int8_t> filtered;

static const uint THREADS = 64;
static const uint ROUNDS = 16;
static const uint TAPS = 8;
static const uint SAMPLES = 1048576;

// Adds every lane's value to the workgroup's checksum word, with one atomic per wave.
void addToChecksum(uint group, uint value)
{
    uint sum = WaveActiveSum(value);
    if (WaveIsFirstLane())
        InterlockedAdd(checksum[group & 3], sum);
}

[numthreads(THREADS, 1, 1)]
void computeMain(uint3 groupId : SV_GroupID, uint tid : SV_GroupIndex)
{
    uint digest = 0;
    for (uint round = 0; round < ROUNDS; round++)
    {
        uint index = (groupId.x * ROUNDS + round) * THREADS + tid;
        int sum = 0;
        for (uint tap = 0; tap < TAPS; tap++)
            sum += int(samples[index % SAMPLES + tap]) * int(taps[groupId.x / 1024 * TAPS + tap]);
        int value = clamp(sum >> 8, -128, 127);
        filtered[index] = int8_t(value);
        digest += uint(value) * (2 * index + 1);
    }
    addToChecksum(groupId.x, digest);
}

// CHECK: type: uint32_t
// CHECK-NEXT: 4094336637
// CHECK-NEXT: 97663444
// CHECK-NEXT: 2722057432
// CHECK-NEXT: 802343302
