//TEST:COMPARE_COMPUTE(filecheck-buffer=CHECK):-vk -compute -output-using-type -compute-dispatch 4096,1,1

// Each thread tests a point against 64 spheres, and appends it to a list if it lies in few of them.
// A wave takes its slots with one atomic, whose result is used.
//
// Options: --buffer spheres=random:64:1

//TEST_INPUT:ubuffer(data=[0 0 0 0], stride=4):out,name=checksum
RWStructuredBuffer<uint> checksum;

//TEST_INPUT:ubuffer(count=4, stride=4):name=spheres
StructuredBuffer<uint4> spheres;

//TEST_INPUT:ubuffer(count=1, stride=4):name=length
RWStructuredBuffer<uint> length;

//TEST_INPUT:ubuffer(count=524288, stride=4):name=list
RWStructuredBuffer<uint> list;

static const uint THREADS = 128;
static const uint SPHERES = 64;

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
    uint bits = mix(threadId.x);
    float3 place = float3(bits & 255, (bits >> 8) & 255, (bits >> 16) & 255);
    uint hits = 0;
    for (uint i = 0; i < SPHERES; i++)
    {
        float4 sphere = float4(spheres[i] & 255);
        float3 apart = place - sphere.xyz;
        hits += dot(apart, apart) < sphere.w * sphere.w ? 1 : 0;
    }

    bool keep = hits < 24;
    uint count = WaveActiveCountBits(keep), start = 0;
    if (WaveIsFirstLane())
        InterlockedAdd(length[0], count, start);
    uint slot = WaveReadLaneFirst(start) + WavePrefixCountBits(keep);
    if (keep)
        list[slot] = threadId.x;

    // The sum of the slots is the same in any order.
    addToChecksum(0, keep ? slot : 0);
    addToChecksum(groupId.x, keep ? bits : hits);
}

// CHECK: type: uint32_t
// CHECK-NEXT: 1777074729
// CHECK-NEXT: 1941670155
// CHECK-NEXT: 881961826
// CHECK-NEXT: 2376671383
