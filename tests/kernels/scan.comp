#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// An inclusive prefix sum over each workgroup, of the odd values alone.
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Sums { uint sums[]; };
shared uint totals[16];

layout(local_size_x = 64) in;
void main()
{
    uint value = values[gl_GlobalInvocationID.x];
    uint wave = gl_SubgroupID;
    uint own = value * (value & 1);
    uint total = subgroupAdd(own);
    uint prefix = subgroupExclusiveAdd(own);
    if ((value & 1) == 0)
        own = subgroupMin(own);
    if (gl_SubgroupInvocationID == 0)
        totals[wave] = total;
    barrier();
    for (uint earlier = 0; earlier < wave; earlier++)
        prefix += totals[earlier];
    sums[gl_GlobalInvocationID.x] = prefix + own;
}
