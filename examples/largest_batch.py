import symshape
import torch
import transformers

sizes = {"intermediate_size": 14336, "num_key_value_heads": 8, "vocab_size": 128256}  # 8 billion parameters
with torch.device("meta"):
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(use_cache=False, **sizes)).bfloat16()
model.gradient_checkpointing_enable()
optimizer = torch.optim.AdamW(model.parameters(), fused=True)


def step(tokens):
    optimizer.zero_grad()
    model(tokens, labels=tokens).loss.backward()
    optimizer.step()


tokens = torch.empty(2, 2048, dtype=torch.int64, device="meta")
print(symshape.cost(step, (tokens,), ({0: "batch"},), gpu="sm_90", fit="80GB", vary="batch")["fit"]["size"])
