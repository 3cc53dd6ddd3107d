//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 16384,1,1

// The softmax of a row of 256 values for each workgroup of 32 threads, with its maximum and its sum
// reduced through groupshared memory. The exponents are whole, so the sum is exact.
//
// Options: --buffer logits=random:262144:1

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=4, stride=4):name=logits
StructuredBuffer<float> logits;

//TEST_INPUT:ubuffer(count=4194304, stride=4):name=shares
RWStructuredBuffer<float> shares;

static const uint THREADS = 32;
static const uint COLUMNS = 256;
static const uint ROWS = 1024;

groupshared float partial[THREADS];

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
    uint start = groupId.x % ROWS * COLUMNS;
    float cached[COLUMNS / THREADS];
    float most = 0;
    for (uint i = 0; i < COLUMNS / THREADS; i++)
    {
        cached[i] = floor(logits[start + i * THREADS + tid] * 10);
        most = max(most, cached[i]);
    }
    partial[tid] = most;
    GroupMemoryBarrierWithGroupSync();
    for (uint distance = THREADS / 2; distance > 0; distance /= 2)
    {
        if (tid < distance)
            partial[tid] = max(partial[tid], partial[tid + distance]);
        GroupMemoryBarrierWithGroupSync();
    }
    most = partial[0];
    GroupMemoryBarrierWithGroupSync();

    float sum = 0;
    for (uint i = 0; i < COLUMNS / THREADS; i++)
    {
        cached[i] = exp2(cached[i] - most);
        sum += cached[i];
    }
    partial[tid] = sum;
    GroupMemoryBarrierWithGroupSync();
    for (uint distance = THREADS / 2; distance > 0; distance /= 2)
    {
        if (tid < distance)
            partial[tid] += partial[tid + distance];
        GroupMemoryBarrierWithGroupSync();
    }
    sum = partial[0];

    for (uint i = 0; i < COLUMNS / THREADS; i++)
        shares[groupId.x * COLUMNS + i * THREADS + tid] = cached[i] / sum;
    addToChecksum(groupId.x, uint(round(sum * 512)) * (2 * groupId.x + 1));
}

// CHECK: type: uint32_t
// CHECK-NEXT: 4239989248
// CHECK-NEXT: 3274791424
// CHECK-NEXT: 439127552
// CHECK-NEXT: 750421504
