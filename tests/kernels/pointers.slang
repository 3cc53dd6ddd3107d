// Pointers in the parameters, in a struct, in groupshared memory and in a buffer, and an atomic through one.
struct Node { float weight; uint count; Node* next; };
struct Slice { float* start; uint length; };

groupshared Node* heads[16];

float sum(Slice slice)
{
    float total = 0;
    for (float* at = slice.start; at != slice.start + slice.length; at++)
        total += *at;
    return total;
}

[numthreads(16, 1, 1)]
void computeMain(uint i: SV_GroupIndex, uniform float* table, uniform Node* nodes, uniform float* result, uniform uint* total)
{
    Node* own = nodes + i;
    Slice slice = { table + i, 3 };
    own.weight = sum(slice);
    own.next = nodes + (i + 1) % 16;
    heads[15 - i] = own;
    AllMemoryBarrierWithGroupSync();
    float* far = (float*)((uint64_t)table + 48);
    result[i] = heads[i].next.weight + far[0];
    InterlockedAdd(total[0], i);
}
