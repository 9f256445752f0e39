#include "compiler/plugin/receipt.h"

void receipt_note(FunctionKey, Match, double)
{
}

void receipt_finish()
{
}
