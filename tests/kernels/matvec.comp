#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
// A quantized matrix times a vector, a wave to a row. The matrix's buffer starts with a vec4 of
// biases, one for each row, and its blocks follow.
#include "quantized.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 32;

layout(binding = 0) readonly buffer Blocks { Block blocks[]; };
layout(binding = 0) readonly buffer Biases { vec4 biases[]; };
layout(binding = 1) readonly buffer Vector { float x[]; };
layout(binding = 2) writeonly buffer Result { float y[]; };
layout(push_constant) uniform Parameters { uint ncols; float gain; } p;

void main()
{
    uint row = gl_WorkGroupID.x;
    float sum = 0;
    for (uint column = gl_LocalInvocationID.x; column < p.ncols; column += THREADS) {
        Block block = blocks[1 + (row * p.ncols + column) / 14];
        sum += weight(block, column % 14) * x[column];
    }
    sum = subgroupAdd(sum);
    if (subgroupElect())
        y[row] = sum * p.gain + biases[0][row];
}
