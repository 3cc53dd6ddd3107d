#version 450
#extension GL_KHR_shader_subgroup_shuffle : require
// Sums 128 floats, with a butterfly of five steps in each wave.
layout(local_size_x = 128) in;
layout(binding = 0) buffer Result { float total[1]; };
shared float partial[32];

void main()
{
    float sum = sin(float(gl_LocalInvocationIndex)) + 0.25;
    for (uint step = 1; step < min(gl_SubgroupSize, 32); step *= 2)
        sum += subgroupShuffleXor(sum, step);
    if (gl_SubgroupInvocationID == 0)
        partial[gl_SubgroupID] = sum;
    barrier();
    if (gl_LocalInvocationIndex == 0) {
        float all = 0;
        for (uint wave = 0; wave < gl_NumSubgroups; wave++)
            all += partial[wave];
        total[0] = all;
    }
}
