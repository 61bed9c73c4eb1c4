#include <stdio.h>
#include <stdlib.h>

#include "backends/opencl/device/instance.h"

enum {
    MAX_DIGITS = 9
};

static const nt_option_info options[NT_CL_OPTION_COUNT] = {
    [NT_CL_PLATFORM] = { sizeof(nt_option_info), "platform", "N|NAME", "",
                         "The platform's number, or part of its name. Empty for any." },
    [NT_CL_DEVICE] = { sizeof(nt_option_info), "device", "N|NAME", "",
                       "Part of the device's name, or its number among those that the other options allow, "
                       "with GPUs first." },
    [NT_CL_DEVICE_TYPE] = { sizeof(nt_option_info), "device_type", "any|gpu|accelerator|cpu", "any",
                            "With any, they are preferred in this order." },
    [NT_CL_BUILD_OPTIONS] = { sizeof(nt_option_info), "build_options", "TEXT", "",
                              "For the driver's compiler, such as -cl-mad-enable. CLBlast doesn't get "
                              "them." },
    [NT_CL_MEMORY_MB] = { sizeof(nt_option_info), "memory_mb", "N", "0",
                          "The most device memory to use, in MiB. 0 is all of it." },
    [NT_CL_GFLOPS] = { sizeof(nt_option_info), "gflops", "N", "0",
                       "The sustained speed, to weigh what pays. 0 estimates it for a GPU." },
    [NT_CL_GB_PER_SECOND] = { sizeof(nt_option_info), "gb_per_second", "N", "0",
                              "The speed of the device's memory. 0 leaves it unstated." },
    [NT_CL_TRANSFER_GB_PER_SECOND] = { sizeof(nt_option_info), "transfer_gb_per_second", "N", "0",
                                       "The speed of transfers. 0 estimates it for a GPU." },
    [NT_CL_DEVICE_NAME] = { sizeof(nt_option_info), "device_name", "", "",
                            "Can only be read: the device that the options choose; empty if there is none." },
};

void nt_cl_default_settings(nt_cl_settings *settings)
{
    for (size_t i = 0; i < NT_CL_OPTION_COUNT; i++)
        snprintf(settings->values[i], NT_CL_TEXT_SIZE, "%s", options[i].default_value);
}

bool nt_cl_is_number(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= MAX_DIGITS && !text[digits];
}

uint64_t nt_cl_number(const nt_cl_settings *settings, nt_cl_option option)
{
    return strtoull(settings->values[option], NULL, 10);
}

const nt_option_info *nt_cl_option_at(void *self, size_t index)
{
    (void)self;
    return index < NT_CL_OPTION_COUNT ? &options[index] : NULL;
}

/* The core gives only listed keys. */
static nt_cl_option option_named(const char *key)
{
    nt_cl_option option = 0;
    while (option < NT_CL_DEVICE_NAME && strcmp(options[option].key, key) != 0)
        option++;
    return option;
}

static nt_status check_value(nt_host *host, nt_cl_option option, const char *value)
{
    const nt_option_info *info = &options[option];
    if (option == NT_CL_DEVICE_NAME)
        return nt_host_fail(host, NT_ERR_ARGUMENT, "device_name can only be read; set device instead");
    if (strlen(value) >= NT_CL_TEXT_SIZE)
        return nt_host_fail(host, NT_ERR_ARGUMENT, "%s is longer than %d bytes", info->key,
                            NT_CL_TEXT_SIZE - 1);
    if (option >= NT_CL_MEMORY_MB && !nt_cl_is_number(value))
        return nt_host_fail(host, NT_ERR_ARGUMENT,
                            "%s is '%s', but must be a whole number of up to %d digits", info->key, value,
                            MAX_DIGITS);
    bool is_type = strcmp(value, "any") == 0 || strcmp(value, "gpu") == 0 ||
                   strcmp(value, "accelerator") == 0 || strcmp(value, "cpu") == 0;
    if (option == NT_CL_DEVICE_TYPE && !is_type)
        return nt_host_fail(host, NT_ERR_ARGUMENT, "device_type is '%s', but must be one of %s", value,
                            info->values);
    return NT_OK;
}

nt_status nt_cl_set_option(void *self, nt_host *host, const char *key, const char *value)
{
    nt_cl_instance *instance = self;
    nt_cl_option option = option_named(key);
    NT_CL_TRY(check_value(host, option, value));
    pthread_mutex_lock(&instance->lock);
    char *kept = instance->settings.values[option];
    bool changes = strcmp(kept, value) != 0;
    bool is_too_late = changes && instance->context && option <= NT_CL_MEMORY_MB;
    if (changes && !is_too_late)
        snprintf(kept, NT_CL_TEXT_SIZE, "%s", value);
    pthread_mutex_unlock(&instance->lock);
    if (is_too_late)
        return nt_host_fail(host, NT_ERR_ARGUMENT, "%s can't change once the device has started", key);
    return NT_OK;
}

nt_status nt_cl_get_option(void *self, nt_host *host, const char *key, char *buffer, size_t capacity)
{
    (void)host;
    nt_cl_instance *instance = self;
    nt_cl_option option = option_named(key);
    nt_cl_device device;
    pthread_mutex_lock(&instance->lock);
    if (option == NT_CL_DEVICE_NAME && nt_cl_choose_device(&instance->settings, NULL, &device) == NT_OK)
        snprintf(buffer, capacity, "%s (%s)", device.name, device.platform);
    else
        snprintf(buffer, capacity, "%s", instance->settings.values[option]);
    pthread_mutex_unlock(&instance->lock);
    return NT_OK;
}

/* The target names the device, however it was chosen. */
bool nt_cl_option_is_in_key(void *self, const char *key)
{
    (void)self;
    return option_named(key) == NT_CL_BUILD_OPTIONS;
}
