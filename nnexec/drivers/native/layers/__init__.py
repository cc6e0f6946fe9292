"""Operations with weights, which become a product and an epilogue."""
