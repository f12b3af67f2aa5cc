"""OneBot 11, the protocol that QQ clients such as NapCat speak."""
