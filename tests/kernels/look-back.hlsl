// An inclusive prefix sum in one pass. Each workgroup takes a tile, posts the tile's sum, and polls
// the tiles before it until it meets one that knows the whole sum up to there.
#include "look-back.hlsli"

#define THREADS 256
#define EACH 4

cbuffer Sizes : register(b0) { uint count; };
RWStructuredBuffer<uint> values : register(u0);
RWStructuredBuffer<uint> sums : register(u1);
globallycoherent RWStructuredBuffer<uint> tiles : register(u2);
globallycoherent RWStructuredBuffer<uint> ticket : register(u3);

groupshared uint waveSums[THREADS / 4];
groupshared uint sharedTile;
groupshared uint sharedBefore;

uint lookBack(uint tile)
{
    uint before = 0;
    while (tile > 0)
    {
        uint posted;
        InterlockedOr(tiles[tile - 1], 0, posted);
        if ((posted & 3) == NOT_READY)
            continue;
        before += posted >> 2;
        if ((posted & 3) == WHOLE_SUM)
            break;
        tile--;
    }
    return before;
}

[numthreads(THREADS, 1, 1)]
void main(uint thread : SV_GroupIndex)
{
    if (thread == 0)
    {
        uint taken;
        InterlockedAdd(ticket[0], 1, taken);
        sharedTile = taken;
    }
    GroupMemoryBarrierWithGroupSync();
    uint tile = sharedTile;
    uint first = (tile * THREADS + thread) * EACH;

    uint own = 0;
    for (uint i = first; i < min(first + EACH, count); i++)
        own += values[i];
    uint wave = thread / WaveGetLaneCount();
    uint running = WavePrefixSum(own);
    uint waveSum = WaveActiveSum(own);
    if (WaveIsFirstLane())
        waveSums[wave] = waveSum;
    GroupMemoryBarrierWithGroupSync();

    if (thread == 0)
    {
        uint tileSum = 0;
        for (uint w = 0; w < THREADS / WaveGetLaneCount(); w++)
        {
            uint next = waveSums[w];
            waveSums[w] = tileSum;
            tileSum += next;
        }
        uint old;
        InterlockedExchange(tiles[tile], post(tileSum, OWN_SUM), old);
        uint before = lookBack(tile);
        InterlockedExchange(tiles[tile], post(before + tileSum, WHOLE_SUM), old);
        sharedBefore = before;
    }
    GroupMemoryBarrierWithGroupSync();

    running += sharedBefore + waveSums[wave];
    for (uint j = first; j < min(first + EACH, count); j++)
    {
        running += values[j];
        sums[j] = running;
    }
}
