// The README's example, called from plain C++.
void example();

int main() { example(); }
