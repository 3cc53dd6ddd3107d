//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 256,1,1

// The product of matmul.slang, with cooperative matrices of 8x8 halves, which lavapipe has.

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=262144, stride=4):name=scratch
RWStructuredBuffer<float> scratch;

using namespace linalg;

static const uint THREADS = 256;
static const uint BLOCK = 32;
static const uint SIZE = 512;
static const uint DEPTH = 256;

typealias Left = CoopMat<half, MemoryScope.Subgroup, 8, 8, CoopMatMatrixUse.MatrixA>;
typealias Right = CoopMat<half, MemoryScope.Subgroup, 8, 8, CoopMatMatrixUse.MatrixB>;
typealias Sum = CoopMat<float, MemoryScope.Subgroup, 8, 8, CoopMatMatrixUse.MatrixAccumulator>;

groupshared half stripA[BLOCK * DEPTH];
groupshared half stripB[DEPTH * BLOCK];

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

float entry(uint index)
{
    return float(int(mix(index) & 15) - 8);
}

[numthreads(THREADS, 1, 1)]
void computeMain(uint3 groupId : SV_GroupID, uint thread : SV_GroupIndex)
{
    uint top = groupId.x / (SIZE / BLOCK) * BLOCK;
    uint left = groupId.x % (SIZE / BLOCK) * BLOCK;
    for (uint i = thread; i < BLOCK * DEPTH; i += THREADS)
    {
        stripA[i] = half(entry(top * DEPTH + i));
        stripB[i] = half(entry(SIZE * DEPTH + i / BLOCK * SIZE + left + i % BLOCK));
    }
    GroupMemoryBarrierWithGroupSync();

    uint lanes = WaveGetLaneCount();
    for (uint tile = thread / lanes; tile < 16; tile += THREADS / lanes)
    {
        uint row = tile / 4 * 8, column = tile % 4 * 8;
        Sum sum = Sum(0.0);
        for (uint k = 0; k < DEPTH; k += 8)
        {
            let a = Left.Load<CoopMatMatrixLayout.RowMajor>(stripA, row * DEPTH + k, DEPTH);
            let b = Right.Load<CoopMatMatrixLayout.RowMajor>(stripB, k * BLOCK + column, BLOCK);
            sum = coopMatMulAdd<float, false>(a, b, sum);
        }
        sum.Store<CoopMatMatrixLayout.RowMajor>(scratch, (top + row) * SIZE + left + column, SIZE);
    }
    AllMemoryBarrierWithGroupSync();

    // Each half of a row of the block belongs to one word of the checksum.
    for (uint i = thread; i < BLOCK * BLOCK; i += THREADS)
    {
        uint column = left + i / 512 * 16 + i % 16;
        uint index = (top + i % 512 / 16) * SIZE + column;
        addToChecksum(column / 16, uint(int(scratch[index])) * (2 * index + 1));
    }
}

// CHECK: type: uint32_t
// CHECK-NEXT: 1460571017
// CHECK-NEXT: 3485875081
// CHECK-NEXT: 1774822706
// CHECK-NEXT: 2839129482
