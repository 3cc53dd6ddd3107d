// Each thread takes a lock in turn, and gives it back before it leaves the loop.
RWStructuredBuffer<uint> result;
groupshared uint lock;
groupshared uint total;

[numthreads(8, 1, 1)]
void main(uint thread : SV_GroupIndex)
{
    lock = 0;
    total = 0;
    GroupMemoryBarrierWithGroupSync();
    for (;;)
    {
        uint was;
        InterlockedCompareExchange(lock, 0, 1, was);
        if (was == 0)
        {
            GroupMemoryBarrier();
            total += thread;
            GroupMemoryBarrier();
            InterlockedExchange(lock, 0, was);
            break;
        }
    }
    GroupMemoryBarrierWithGroupSync();
    result[0] = total;
}
