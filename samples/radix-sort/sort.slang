// A stable radix sort of 32-bit keys, eight bits a pass, at any wave size. sort.toml runs it.
//
// Each pass is three dispatches. Count tallies the digits of each tile, Scan turns the tallies into
// the place where each tile's keys of each digit begin, and Scatter moves the keys there.

static const uint DIGITS = 256;
static const uint THREADS = DIGITS;
static const uint ROUNDS = 4;
static const uint TILE = ROUNDS * THREADS;

StructuredBuffer<uint> source;
RWStructuredBuffer<uint> target;
// Both have an entry for each digit of each tile.
RWStructuredBuffer<uint> counts;
RWStructuredBuffer<uint> starts;

struct Pass
{
    uint tiles;
    uint shift;
}
[vk::push_constant] ConstantBuffer<Pass> pass;

groupshared uint perDigit[DIGITS];
// A wave has at least four lanes.
groupshared uint waveTotals[THREADS / 4];

uint digitOf(uint key)
{
    return (key >> pass.shift) % DIGITS;
}

[shader("compute"), numthreads(THREADS, 1, 1)]
void Count(uint thread : SV_GroupIndex, uint tile : SV_GroupID)
{
    perDigit[thread] = 0;
    GroupMemoryBarrierWithGroupSync();
    for (uint round = 0; round < ROUNDS; round++)
        InterlockedAdd(perDigit[digitOf(source[tile * TILE + round * THREADS + thread])], 1);
    GroupMemoryBarrierWithGroupSync();
    counts[tile * DIGITS + thread] = perDigit[thread];
}

[shader("compute"), numthreads(THREADS, 1, 1)]
void Scan(uint digit : SV_GroupIndex)
{
    uint total = 0;
    for (uint tile = 0; tile < pass.tiles; tile++)
        total += counts[tile * DIGITS + digit];

    uint wave = digit / WaveGetLaneCount();
    uint start = WavePrefixSum(total);
    uint waveTotal = WaveActiveSum(total);
    if (WaveIsFirstLane())
        waveTotals[wave] = waveTotal;
    GroupMemoryBarrierWithGroupSync();
    for (uint earlier = 0; earlier < wave; earlier++)
        start += waveTotals[earlier];

    for (uint tile = 0; tile < pass.tiles; tile++)
    {
        starts[tile * DIGITS + digit] = start;
        start += counts[tile * DIGITS + digit];
    }
}

// How many lanes of the wave have the same digit: below this lane, and in all.
uint2 rankInWave(uint digit)
{
    uint4 peers = WaveActiveBallot(true);
    for (uint bit = 0; bit < 8; bit++)
    {
        bool isSet = (digit >> bit) % 2 == 1;
        uint4 votes = WaveActiveBallot(isSet);
        peers &= isSet ? votes : ~votes;
    }
    uint lane = WaveGetLaneIndex();
    uint2 rank = 0;
    for (uint word = 0; word < 4; word++)
    {
        uint below = word < lane / 32 ? ~0u : word == lane / 32 ? (1u << lane % 32) - 1 : 0;
        rank += uint2(countbits(peers[word] & below), countbits(peers[word]));
    }
    return rank;
}

[shader("compute"), numthreads(THREADS, 1, 1)]
void Scatter(uint thread : SV_GroupIndex, uint tile : SV_GroupID)
{
    perDigit[thread] = starts[tile * DIGITS + thread];
    GroupMemoryBarrierWithGroupSync();

    uint wave = thread / WaveGetLaneCount();
    for (uint round = 0; round < ROUNDS; round++)
    {
        uint key = source[tile * TILE + round * THREADS + thread];
        uint digit = digitOf(key);
        uint2 rank = rankInWave(digit);

        // The waves take their places one after the other, which keeps the sort stable.
        uint start = 0;
        for (uint next = 0; next < THREADS / WaveGetLaneCount(); next++)
        {
            if (next == wave)
                start = perDigit[digit];
            GroupMemoryBarrierWithGroupSync();
            if (next == wave && rank.x == 0)
                perDigit[digit] = start + rank.y;
            GroupMemoryBarrierWithGroupSync();
        }
        target[start + rank.x] = key;
    }
}
