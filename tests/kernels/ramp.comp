#version 450
// Writes a ramp of colours, whose red runs backwards above the diagonal.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) uniform writeonly image2D ramp;

void main()
{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    float red = at.x / 7.0;
    if (at.x > at.y)
        red = 1.0 - red;
    imageStore(ramp, at, vec4(red, at.y / 7.0, 0.0, 1.0));
}
