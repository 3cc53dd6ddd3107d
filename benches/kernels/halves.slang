//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 512,1,1

// The scores of attention in halves: each thread has a key, and the workgroup has four queries in
// groupshared memory. The entries are integers from 0 to 3, so every operation is exact.
//
// Options: --buffer queries=random:32768:1 --buffer keys=random:8192:2

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=4, stride=4):name=queries
StructuredBuffer<half4> queries;

//TEST_INPUT:ubuffer(count=4, stride=4):name=keys
StructuredBuffer<half4> keys;

//TEST_INPUT:ubuffer(count=524288, stride=4):name=scores
RWStructuredBuffer<half> scores;

static const uint THREADS = 128;
static const uint QUERIES = 4;
static const uint KEYS = 512;
static const uint PARTS = 16;

groupshared half4 own[QUERIES][PARTS];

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
    if (tid < QUERIES * PARTS)
        own[tid / PARTS][tid % PARTS] = floor(queries[groupId.x * QUERIES * PARTS + tid] * 4.0h);
    GroupMemoryBarrierWithGroupSync();

    uint digest = 0;
    for (uint key = tid; key < KEYS; key += THREADS)
    {
        half sums[QUERIES];
        for (uint query = 0; query < QUERIES; query++)
            sums[query] = 0.0h;
        for (uint part = 0; part < PARTS; part++)
        {
            half4 entries = floor(keys[key * PARTS + part] * 4.0h);
            for (uint query = 0; query < QUERIES; query++)
                sums[query] += dot(own[query][part], entries);
        }
        for (uint query = 0; query < QUERIES; query++)
        {
            uint index = (groupId.x * QUERIES + query) * KEYS + key;
            scores[index] = sums[query];
            digest += uint(sums[query]) * (2 * index + 1);
        }
    }
    addToChecksum(groupId.x, digest);
}

// CHECK: type: uint32_t
// CHECK-NEXT: 3922581290
// CHECK-NEXT: 341861547
// CHECK-NEXT: 1356461846
// CHECK-NEXT: 3597652729
