// A scalarized light loop: each turn serves the lowest light that a lane still needs.
float4 main(float4 position : SV_Position) : SV_Target
{
    uint own = uint(position.x + position.y) % 3, end = 4;
    float sum = 0;
    while (!IsHelperLane() && own < end)
    {
        uint next = WaveActiveMin(own);
        if (own == next)
        {
            sum += 1.0 / (next + 1);
            own++;
        }
    }
    return sum;
}
