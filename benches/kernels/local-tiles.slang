//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 256,1,1

// Product of two 512x512 matrices, in which each of 64 threads sums a 4x4 tile in local arrays. The rows
// in groupshared memory are padded. The entries are integers from 0 to 7, so every operation is exact.
//
// Options: --buffer left=random:262144:1 --buffer right=random:262144:2

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=4, stride=4):name=left
StructuredBuffer<float> left;

//TEST_INPUT:ubuffer(count=4, stride=4):name=right
StructuredBuffer<float> right;

//TEST_INPUT:ubuffer(count=262144, stride=4):name=product
RWStructuredBuffer<float> product;

static const uint THREADS = 64;
static const uint SIZE = 512;
static const uint SIDE = 32;
static const uint DEPTH = 16;
static const uint OWN = 4;

groupshared float tileA[SIDE][DEPTH + 1];
groupshared float tileB[SIDE][DEPTH + 1];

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
    uint2 corner = uint2(groupId.x % (SIZE / SIDE), groupId.x / (SIZE / SIDE)) * SIDE;
    uint2 mine = uint2(tid % (SIDE / OWN), tid / (SIDE / OWN)) * OWN;
    float sums[OWN * OWN];
    for (uint i = 0; i < OWN * OWN; i++)
        sums[i] = 0;

    for (uint start = 0; start < SIZE; start += DEPTH)
    {
        for (uint line = tid / DEPTH; line < SIDE; line += THREADS / DEPTH)
        {
            uint k = tid % DEPTH;
            tileA[line][k] = floor(left[(corner.y + line) * SIZE + start + k] * 8);
            tileB[line][k] = floor(right[(corner.x + line) * SIZE + start + k] * 8);
        }
        GroupMemoryBarrierWithGroupSync();

        for (uint k = 0; k < DEPTH; k++)
        {
            float a[OWN], b[OWN];
            for (uint i = 0; i < OWN; i++)
            {
                a[i] = tileA[mine.y + i][k];
                b[i] = tileB[mine.x + i][k];
            }
            for (uint y = 0; y < OWN; y++)
                for (uint x = 0; x < OWN; x++)
                    sums[y * OWN + x] = fma(a[y], b[x], sums[y * OWN + x]);
        }
        GroupMemoryBarrierWithGroupSync();
    }

    uint digest = 0;
    for (uint i = 0; i < OWN * OWN; i++)
    {
        uint index = (corner.y + mine.y + i / OWN) * SIZE + corner.x + mine.x + i % OWN;
        product[index] = sums[i];
        digest += uint(sums[i]) * (2 * index + 1);
    }
    addToChecksum(groupId.x, digest);
}

// CHECK: type: uint32_t
// CHECK-NEXT: 2780320019
// CHECK-NEXT: 529909742
// CHECK-NEXT: 393656170
// CHECK-NEXT: 3045135497
