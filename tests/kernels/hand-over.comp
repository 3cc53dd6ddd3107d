#version 450
// A running total in one pass. Each workgroup takes a tile, waits for the tile before, adds its own
// numbers, and posts the result under a flag. A flag and its total are apart, so every fence matters.
layout(local_size_x = 16) in;
layout(binding = 0) buffer Flags { uint ticket; uint posted[8]; };
layout(binding = 1) coherent buffer Totals { uint totals[8]; };
layout(binding = 2) buffer Sums { uint sums[128]; };
shared uint tile;
shared uint before;
shared uint numbers[16];

void main()
{
    uint thread = gl_LocalInvocationIndex;
    if (thread == 0)
        tile = atomicAdd(ticket, 1);
    barrier();
    numbers[thread] = 16 * tile + thread;
    barrier();
    uint sum = 0;
    for (uint other = 0; other <= thread; other++)
        sum += numbers[other];
    if (thread == 15) {
        before = 0;
        if (tile > 0) {
            while (atomicOr(posted[tile - 1], 0) == 0) {}
            memoryBarrierBuffer();
            before = totals[tile - 1];
        }
        totals[tile] = before + sum;
        memoryBarrierBuffer();
        atomicExchange(posted[tile], 1);
    }
    barrier();
    sums[16 * tile + thread] = before + sum;
}
