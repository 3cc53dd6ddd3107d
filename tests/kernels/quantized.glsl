// Fourteen weights of 8 bits and their scale, in the sixteen bytes of one vec4.
struct Block {
    float16_t scale;
    int8_t weights[14];
};

float weight(Block block, uint index)
{
    return float(block.scale) * float(block.weights[index]);
}
