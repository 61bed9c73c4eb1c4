/* What backends rely on and no exported function mentions, laid before abidiff. */
#include <nettransform/nettransform.h>

typedef enum public_constant {
    MAX_RANK = NT_MAX_RANK,
    UNKNOWN = NT_UNKNOWN,
    CORE_VERSION = NT_CORE_VERSION,
    PLUGIN_ABI = NT_PLUGIN_ABI,
    OPTION_VALUE_SIZE = NT_OPTION_VALUE_SIZE,
    HOST_VALUES = NT_BACKEND_HOST_VALUES,
    ONE_AT_A_TIME = NT_BACKEND_ONE_AT_A_TIME,
    BOUNDED_SHAPES = NT_BACKEND_BOUNDED_SHAPES,
    SIGNED_INT8 = NT_BACKEND_SIGNED_INT8,
    FIXED_SHAPES = NT_BACKEND_FIXED_SHAPES,
    NO_EMPTY_TENSORS = NT_BACKEND_NO_EMPTY_TENSORS,
    KEEP_ON_DEVICE = NT_RUN_KEEP_ON_DEVICE,
    NETDEF = NT_SERIALIZE_NETDEF,
    BOUNDS = NT_SERIALIZE_BOUNDS,
    WEIGHT_DATA = NT_SERIALIZE_WEIGHT_DATA,
    GIVEN_TOLERANCES = NT_VERIFY_GIVEN_TOLERANCES,
    NO_SEARCH = NT_VERIFY_NO_SEARCH
} public_constant;

void backend_abi(const nt_plugin *plugin, const nt_serialized *serialized, public_constant constant);

void backend_abi(const nt_plugin *plugin, const nt_serialized *serialized, public_constant constant)
{
    (void)plugin, (void)serialized, (void)constant;
}
