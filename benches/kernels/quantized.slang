//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 8192,1,1

// A matrix of 4-bit weights times a vector, two rows for each workgroup of 32 threads. A block of 32
// weights is nine 16-bit words, the first of which scales it. Every float operation is exact.
//
// Options: --buffer blocks=random:1179648:1 --buffer vectors=random:4096:2

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=4, stride=4):name=blocks
StructuredBuffer<uint16_t> blocks;

//TEST_INPUT:ubuffer(count=4, stride=4):name=vectors
StructuredBuffer<float4> vectors;

//TEST_INPUT:ubuffer(count=16384, stride=4):name=products
RWStructuredBuffer<float> products;

static const uint THREADS = 32;
static const uint ROWS = 2;
static const uint COLUMNS = 2048;
static const uint MATRIX_ROWS = 2048;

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
    uint first = groupId.x * ROWS % MATRIX_ROWS;
    uint vector = groupId.x * ROWS / MATRIX_ROWS * (COLUMNS / 4);
    float sums[ROWS];
    for (uint row = 0; row < ROWS; row++)
        sums[row] = 0;

    for (uint part = tid; part < COLUMNS / 8; part += THREADS)
    {
        uint block = part / 4, quarter = part % 4;
        float4 low = floor(vectors[vector + block * 8 + quarter] * 8);
        float4 high = floor(vectors[vector + block * 8 + quarter + 4] * 8);
        for (uint row = 0; row < ROWS; row++)
        {
            uint start = ((first + row) * (COLUMNS / 32) + block) * 9;
            float scale = f16tof32(0x3c00 | (uint(blocks[start]) & 0x8300));
            uint a = blocks[start + 1 + quarter * 2], b = blocks[start + 2 + quarter * 2];
            float4 even = float4(a & 15, (a >> 8) & 15, b & 15, (b >> 8) & 15) - 8;
            float4 odd = float4((a >> 4) & 15, a >> 12, (b >> 4) & 15, b >> 12) - 8;
            sums[row] += (dot(even, low) + dot(odd, high)) * scale;
        }
    }

    uint digest = 0;
    for (uint row = 0; row < ROWS; row++)
    {
        digest += uint(int(sums[row] * 4)) * (2 * (first + row) + 1);
        float sum = WaveActiveSum(sums[row]);
        if (tid == 0)
            products[groupId.x * ROWS + row] = sum;
    }
    addToChecksum(groupId.x, digest);
}

// CHECK: type: uint32_t
// CHECK-NEXT: 569888966
// CHECK-NEXT: 3711841921
// CHECK-NEXT: 795181844
// CHECK-NEXT: 4273379699
