//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 2048,1,1

// Each of 64 threads counts 64 digits in a local array, which each lane indexes in its own way.

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=131072, stride=4):name=commonest
RWStructuredBuffer<uint> commonest;

static const uint THREADS = 64;
static const uint DIGITS = 16;
static const uint DRAWS = 64;

uint mix(uint x)
{
    x ^= x >> 16;
    x *= 0x7feb352du;
    x ^= x >> 15;
    x *= 0x846ca68bu;
    return x ^ (x >> 16);
}

// Adds every lane's value to the workgroup's checksum word, with one atomic per wave.
void addToChecksum(uint group, uint value)
{
    uint sum = WaveActiveSum(value);
    if (WaveIsFirstLane())
        InterlockedAdd(checksum[group & 3], sum);
}

[numthreads(THREADS, 1, 1)]
void computeMain(uint3 groupId : SV_GroupID, uint3 threadId : SV_DispatchThreadID)
{
    uint counts[DIGITS];
    for (uint digit = 0; digit < DIGITS; digit++)
        counts[digit] = 0;
    for (uint draw = 0; draw < DRAWS; draw++)
        counts[mix(threadId.x * DRAWS + draw) % DIGITS]++;

    uint best = 0;
    for (uint digit = 1; digit < DIGITS; digit++)
        if (counts[digit] > counts[best])
            best = digit;
    commonest[threadId.x] = best;
    addToChecksum(groupId.x, (best + DIGITS * counts[best]) * (2 * threadId.x + 1));
}

// CHECK: type: uint32_t
// CHECK-NEXT: 1272210408
// CHECK-NEXT: 1723403613
// CHECK-NEXT: 1916116736
// CHECK-NEXT: 2176400497
