#include "ops/intrinsics.h"

#include <glib.h>
#include <string.h>

static const struct Entry {
    const char *name;
    Intrinsic intrinsic;
    const char *function;
} entries[] = {
    {"python::identity", INTRINSIC_IDENTITY},
    {"python::getitem", INTRINSIC_GETITEM},
    {"python::concat", INTRINSIC_CONCAT},
    {"python::repeat", INTRINSIC_REPEAT},
    {"python::subscript", INTRINSIC_SUBSCRIPT},
    {"python::assign", INTRINSIC_ASSIGN},
    {"python::interpolate", INTRINSIC_INTERPOLATE},
    {"python::tensor", INTRINSIC_TENSOR},
    {"python::tolist", INTRINSIC_TO_LIST},
    {"aten::_assert_scalar", INTRINSIC_ASSERT},
    {"symshape::begin_step", INTRINSIC_BEGIN_STEP},
    {"symshape::release", INTRINSIC_RELEASE},

    {"higher_order::cond", INTRINSIC_COND},
    {"higher_order::while_loop", INTRINSIC_WHILE_LOOP},
    {"higher_order::while_loop_stack_output", INTRINSIC_STACKING_LOOP},
    {"higher_order::scan", INTRINSIC_SCAN},
    {"higher_order::map_impl", INTRINSIC_MAP},
    {"higher_order::associative_scan", INTRINSIC_ASSOCIATIVE_SCAN},
    {"higher_order::wrap", INTRINSIC_REGION},
    {"higher_order::wrap_with_autocast", INTRINSIC_REGION},
    {"higher_order::wrap_with_set_grad_enabled", INTRINSIC_REGION},
    {"higher_order::autograd_function_apply", INTRINSIC_AUTOGRAD_FUNCTION},
    {"higher_order::flex_attention", INTRINSIC_FLEX_ATTENTION},
    {"higher_order::flex_attention_backward", INTRINSIC_FLEX_ATTENTION_BACKWARD},
    {"higher_order::triton_kernel_wrapper_functional", INTRINSIC_TRITON_KERNEL},
    {"higher_order::triton_kernel_wrapper_mutation", INTRINSIC_TRITON_KERNEL},

    {"higher_order::enter_autocast", INTRINSIC_SWITCH_AUTOCAST, "torch.amp.autocast_mode._enter_autocast"},
    {"higher_order::exit_autocast", INTRINSIC_SWITCH_AUTOCAST, "torch.amp.autocast_mode._exit_autocast"},
    {"higher_order::sdpa_kernel", INTRINSIC_SWITCH_ATTENTION, "torch.nn.attention._sdpa_kernel"},
    {"higher_order::sdpa_backend", INTRINSIC_BOOKKEEPING, "torch.nn.attention._backend_from_string"},

    {"higher_order::enter_vmap", INTRINSIC_ENTER_VMAP, "torch._functorch.predispatch._vmap_increment_nesting"},
    {"higher_order::exit_vmap", INTRINSIC_EXIT_VMAP, "torch._functorch.predispatch._vmap_decrement_nesting"},
    {"higher_order::add_batch_dim", INTRINSIC_ADD_BATCH_DIM, "torch._functorch.predispatch._add_batch_dim"},
    {"higher_order::remove_batch_dim", INTRINSIC_REMOVE_BATCH_DIM,
     "torch._functorch.predispatch._remove_batch_dim"},

    {"higher_order::autograd_grad", INTRINSIC_GRADIENT, "torch._functorch.eager_transforms._autograd_grad"},
    {"higher_order::set_grad_enabled", INTRINSIC_BOOKKEEPING, "torch._C._set_grad_enabled"},
    {"higher_order::enter_grad", INTRINSIC_BOOKKEEPING, "torch._C._functorch._grad_increment_nesting"},
    {"higher_order::exit_grad", INTRINSIC_BOOKKEEPING, "torch._C._functorch._grad_decrement_nesting"},
    {"higher_order::wrap_for_grad", INTRINSIC_BOOKKEEPING, "torch._C._functorch._wrap_for_grad"},
    {"higher_order::unwrap_for_grad", INTRINSIC_BOOKKEEPING, "torch._C._functorch._unwrap_for_grad"},
    {"higher_order::allow_requires_grad", INTRINSIC_BOOKKEEPING,
     "torch._C._functorch.set_inplace_requires_grad_allowed"},
    {"higher_order::set_requires_grad", INTRINSIC_BOOKKEEPING,
     "torch._functorch.eager_transforms._set_tensor_requires_grad"},

    {"higher_order::unpack_dual", INTRINSIC_UNPACK_DUAL, "torch._unpack_dual"},
    {"higher_order::make_dual", INTRINSIC_BOOKKEEPING, "torch._make_dual"},
    {"higher_order::enter_jvp", INTRINSIC_BOOKKEEPING, "torch._C._functorch._jvp_increment_nesting"},
    {"higher_order::exit_jvp", INTRINSIC_BOOKKEEPING, "torch._C._functorch._jvp_decrement_nesting"},
    {"higher_order::enter_dual_level", INTRINSIC_BOOKKEEPING, "torch._C._enter_dual_level"},
    {"higher_order::exit_dual_level", INTRINSIC_BOOKKEEPING, "torch._C._exit_dual_level"},
    {"higher_order::set_fwd_grad_enabled", INTRINSIC_BOOKKEEPING, "torch._C._set_fwd_grad_enabled"},
};

static const struct Entry *entry_named(const char *name)
{
    static const struct Entry none = {.name = NULL, .intrinsic = INTRINSIC_NONE, .function = NULL};

    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (*name == *entries[i].name && strcmp(name, entries[i].name) == 0)
            return &entries[i];
    return &none;
}

Intrinsic intrinsic_named(const char *name)
{
    return entry_named(name)->intrinsic;
}

const char *intrinsic_function(const char *name)
{
    return entry_named(name)->function;
}

const char *intrinsic_performed_by(const char *path)
{
    const char *last = g_str_has_prefix(path, "torch.") && strstr(path, "._") ? strrchr(path, '.') : NULL;

    for (size_t i = 0; last && i < G_N_ELEMENTS(entries); i++)
        if (entries[i].function && strcmp(strrchr(entries[i].function, '.'), last) == 0)
            return entries[i].name;
    return NULL;
}
