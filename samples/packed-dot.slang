//TEST:COMPARE_COMPUTE:-vk -compute -output-using-type

// Packed dot products. A word holds four 8-bit numbers, and one instruction multiplies them pair
// by pair and adds them up. The same bits give other results as signed and as unsigned bytes.
//
// Look at the operands with `print/x packed`.

//TEST_INPUT:ubuffer(data=[0x01020304 0xff7f8001 0x10203040 0x00000000 0xfefdfcfb 0x7f7f7f7f 0x80808080 0x05fa05fa], stride=4):name=activations
StructuredBuffer<uint> activations;
//TEST_INPUT:ubuffer(count=8, stride=8):out,name=dots
RWStructuredBuffer<int2> dots;

[numthreads(8, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    // From the lowest byte: -1, 1, -2, 2 with a sign, and 255, 1, 254, 2 without.
    uint weights = 0x02fe01ff;
    uint packed = activations[thread];
    int withSign = dot4add_i8packed(packed, weights, 0);
    uint withoutSign = dot4add_u8packed(packed, weights, 0);
    dots[thread] = int2(withSign, withoutSign);
}
