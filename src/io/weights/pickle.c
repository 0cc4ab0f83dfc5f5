#include "base/arena.h"
#include "base/text.h"
#include "io/weights/checkpoint_format.h"

/* A pickle can name any function to call, so this one is read with all but four replaced by a stub.
 * PyTorch's own weights_only=True is as safe, but refuses what training scripts save beside the
 * weights: an argparse.Namespace, NumPy's scalars, and in PyTorch 1.13 even a learning rate. */
static const char CONVERTER[] =
    "import sys, pickle, torch, safetensors.torch as st; "
    "safe = \"collections.OrderedDict torch._utils._rebuild_tensor torch._utils._rebuild_tensor_v2 "
    "torch._utils._rebuild_parameter\".split(); "
    "Stub = type(\"Stub\", (), dict.fromkeys(\"__init__ __setstate__ __setitem__ extend\".split(), "
    "lambda *a: None)); "
    /* Replaced in the module itself, since PyTorch 1.13 ignores torch.load's pickle_module. */
    "Base = pickle.Unpickler; "
    "pickle.Unpickler = type(\"Safe\", (Base,), {\"find_class\": lambda u, m, n: "
    "Base.find_class(u, m, n) if m + \".\" + n in safe else Stub}); "
    "pickle.load = lambda f, **k: pickle.Unpickler(f, **k).load(); "
    "d = torch.load(sys.argv[1], \"cpu\", weights_only=False); "
    /* Each nested dict that has weights, with the keys that lead to it. */
    "items = lambda d: d.items() if isinstance(d, dict) else enumerate(d if isinstance(d, (list, "
    "tuple)) else ()); "
    "weights = lambda d: sum(torch.is_tensor(v) and str(k).endswith(\"weight\") for k, v in "
    "items(d)); "
    "walk = lambda d, at: [(at, d)] * (weights(d) > 0) + [e for k, v in items(d) for e in walk(v, "
    "f\"{at}[{k!r}]\")]; "
    "found = walk(d, \"file\") or sys.exit(\"This is a whole model: save its state_dict() "
    "instead.\"); "
    /* The state dict is the first of the fullest, but not a moving average if there is another. */
    "at, d = max(found, key=lambda e: (weights(e[1]), \"ema\" not in e[0] and \"teacher\" not in "
    "e[0])); "
    "print(\"Wrote\", at, \"as\", sys.argv[2], *(\"and left out \" + e[0] for e in found if e[0] "
    "!= at)); "
    /* safetensors takes neither channels_last nor tensors that share memory. */
    "st.save_file({k: v.detach().contiguous().clone() for k, v in d.items() if "
    "torch.is_tensor(v)}, "
    "sys.argv[2])";

Status refuse_pickle(const char *path, const char *out, Error *error) {
    return BAD_INPUT(
        error,
        "%s is a pickled PyTorch file, which only Python can read; convert it with this "
        "command, which runs no code from the file:\n  python3 -c '%s' %s %s",
        path, CONVERTER, (char *)arena_keep(text_for_shell(path)), out);
}
