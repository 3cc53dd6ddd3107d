// What a tile tells those behind it: two bits of state below a sum of thirty bits.
#define NOT_READY 0
#define OWN_SUM 1
#define WHOLE_SUM 2

uint post(uint sum, uint state)
{
    return sum << 2 | state;
}
