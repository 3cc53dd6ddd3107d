#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// Marks the clusters that a triangle touches, with one atomic for each wave.
layout(binding = 0) buffer Clusters { uint touched[1]; };

void main()
{
    uint own = 1u << (uint(gl_FragCoord.x) / 4 + uint(gl_FragCoord.y) / 4 * 4);
    uint all = subgroupOr(own);
    if (subgroupElect())
        atomicOr(touched[0], all);
}
