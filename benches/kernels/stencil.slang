//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 128,256,1

// A 5x5 stencil over a grid of 2048x2048 cells, through a 16x8 tile with its border in groupshared
// memory. The grid repeats a smaller one, and its entries are integers, so every operation is exact.
//
// Options: --buffer cells=random:262144:1

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=4, stride=4):name=cells
StructuredBuffer<float> cells;

//TEST_INPUT:ubuffer(count=4194304, stride=4):name=smoothed
RWStructuredBuffer<float> smoothed;

static const int WIDTH = 16;
static const int HEIGHT = 8;
static const int REACH = 2;
static const int SIZE = 2048;
static const int PERIOD = 512;

groupshared float tile[HEIGHT + 2 * REACH][WIDTH + 2 * REACH];

// Adds every lane's value to the workgroup's checksum word, with one atomic per wave.
void addToChecksum(uint group, uint value)
{
    uint sum = WaveActiveSum(value);
    if (WaveIsFirstLane())
        InterlockedAdd(checksum[group & 3], sum);
}

[numthreads(WIDTH, HEIGHT, 1)]
void computeMain(uint3 groupId : SV_GroupID, int3 local : SV_GroupThreadID)
{
    int2 corner = int2(groupId.xy) * int2(WIDTH, HEIGHT);
    for (int y = local.y; y < HEIGHT + 2 * REACH; y += HEIGHT)
        for (int x = local.x; x < WIDTH + 2 * REACH; x += WIDTH)
        {
            int2 at = clamp(corner + int2(x, y) - REACH, 0, SIZE - 1) % PERIOD;
            tile[y][x] = floor(cells[at.y * PERIOD + at.x] * 256);
        }
    GroupMemoryBarrierWithGroupSync();

    float sum = 0;
    for (int y = -REACH; y <= REACH; y++)
        for (int x = -REACH; x <= REACH; x++)
            sum += tile[local.y + REACH + y][local.x + REACH + x] * ((3 - abs(x)) * (3 - abs(y)));

    uint index = (corner.y + local.y) * SIZE + corner.x + local.x;
    smoothed[index] = sum / 81;
    addToChecksum(groupId.x, uint(sum) * (2 * index + 1));
}

// CHECK: type: uint32_t
// CHECK-NEXT: 2651678995
// CHECK-NEXT: 3729420688
// CHECK-NEXT: 3901733472
// CHECK-NEXT: 2464859790
