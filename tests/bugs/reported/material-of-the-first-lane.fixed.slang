// Each triangle has one material.
static const float shades[2] = { 0.25, 0.75 };

[shader("fragment")]
float4 main(uint triangle : SV_PrimitiveID) : SV_Target
{
    return shades[triangle];
}
