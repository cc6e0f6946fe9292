/* The functions of libneuralnetworks.so. Each names its counterpart in nnexec/capi/calls.py, and
 * describes its arguments in the letters that bridge.pyx lists. */
#include <android/NeuralNetworks.h>

#include "bridge.h"

#define CALL(target, letters, ...)                                   \
    ({                                                               \
        static struct call call = {__func__, target, letters, NULL}; \
        nnexec_call(&call, __VA_ARGS__);                             \
    })

static void release(void* handle) {
    if (handle) CALL("let_go", "x", handle);
}

int64_t ANeuralNetworks_getRuntimeFeatureLevel(void) {
    return ANEURALNETWORKS_FEATURE_LEVEL_8;
}
uint64_t ANeuralNetworks_getDefaultLoopTimeout(void) {
    uint64_t duration = 0;
    CALL("default_loop_timeout", "Q", &duration);
    return duration;
}
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void) {
    uint64_t duration = 0;
    CALL("maximum_loop_timeout", "Q", &duration);
    return duration;
}

int ANeuralNetworks_getDeviceCount(uint32_t* count) {
    return CALL("device_count", "U", count);
}
int ANeuralNetworks_getDevice(uint32_t index, ANeuralNetworksDevice** device) {
    return CALL("device_at", "uD", index, device);
}
int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name) {
    return CALL("Device.name", "oS", device, name);
}
int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version) {
    return CALL("Device.version", "oS", device, version);
}
int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type) {
    return CALL("Device.type", "oI", device, type);
}
int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device, int64_t* level) {
    return CALL("Device.feature_level", "oQ", device, level);
}
int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device) {
    return CALL("Device.wait", "o", device);
}

int ANeuralNetworksMemory_createFromFd(
    size_t size, int protect, int fd, size_t offset, ANeuralNetworksMemory** memory) {
    return CALL("map_memory", "ziizO", size, protect, fd, offset, memory);
}
int ANeuralNetworksMemory_createFromDesc(
    const ANeuralNetworksMemoryDesc* desc, ANeuralNetworksMemory** memory) {
    return CALL("Description.allocate", "oO", desc, memory);
}
int ANeuralNetworksMemory_copy(
    const ANeuralNetworksMemory* source, const ANeuralNetworksMemory* target) {
    return CALL("copy_memory", "oo", source, target);
}
void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory) {
    release(memory);
}

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc) {
    return CALL("Description", "O", desc);
}
int ANeuralNetworksMemoryDesc_addInputRole(
    ANeuralNetworksMemoryDesc* desc, const ANeuralNetworksCompilation* compilation, uint32_t index,
    float frequency) {
    return CALL("Description.add_input_role", "oouf", desc, compilation, index, frequency);
}
int ANeuralNetworksMemoryDesc_addOutputRole(
    ANeuralNetworksMemoryDesc* desc, const ANeuralNetworksCompilation* compilation, uint32_t index,
    float frequency) {
    return CALL("Description.add_output_role", "oouf", desc, compilation, index, frequency);
}
int ANeuralNetworksMemoryDesc_setDimensions(
    ANeuralNetworksMemoryDesc* desc, uint32_t rank, const uint32_t* dimensions) {
    return CALL("Description.set_dimensions", "od", desc, rank, dimensions);
}
int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc) {
    return CALL("Description.finish", "o", desc);
}
void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc) {
    release(desc);
}

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
    return CALL("Model", "O", model);
}
int ANeuralNetworksModel_addOperand(
    ANeuralNetworksModel* model, const ANeuralNetworksOperandType* type) {
    return CALL("Model.declare", "oT", model, type);
}
int ANeuralNetworksModel_setOperandValue(
    ANeuralNetworksModel* model, int32_t index, const void* buffer, size_t length) {
    return CALL("Model.set_value", "oir", model, index, buffer, length);
}
int ANeuralNetworksModel_setOperandValueFromMemory(
    ANeuralNetworksModel* model, int32_t index, const ANeuralNetworksMemory* memory, size_t offset,
    size_t length) {
    return CALL("Model.set_value_from_memory", "oiozz", model, index, memory, offset, length);
}
int ANeuralNetworksModel_setOperandValueFromModel(
    ANeuralNetworksModel* model, int32_t index, const ANeuralNetworksModel* value) {
    return CALL("Model.set_value_from_model", "oio", model, index, value);
}
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* scales) {
    return CALL("Model.set_channel_scales", "oic", model, index, scales);
}
int ANeuralNetworksModel_addOperation(
    ANeuralNetworksModel* model, ANeuralNetworksOperationType type, uint32_t inputCount,
    const uint32_t* inputs, uint32_t outputCount, const uint32_t* outputs) {
    return CALL("Model.add_coded_operation", "oill",
                model, type, inputCount, inputs, outputCount, outputs);
}
int ANeuralNetworksModel_identifyInputsAndOutputs(
    ANeuralNetworksModel* model, uint32_t inputCount, const uint32_t* inputs, uint32_t outputCount,
    const uint32_t* outputs) {
    return CALL("Model.identify_inputs_and_outputs", "oll",
                model, inputCount, inputs, outputCount, outputs);
}
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow) {
    return CALL("Model.relax", "ob", model, allow);
}
int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
    return CALL("Model.finish", "o", model);
}
int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t deviceCount, bool* supported) {
    return CALL("supported_operations", "ohB", model, devices, deviceCount, supported);
}
void ANeuralNetworksModel_free(ANeuralNetworksModel* model) {
    release(model);
}

int ANeuralNetworksCompilation_create(
    ANeuralNetworksModel* model, ANeuralNetworksCompilation** compilation) {
    return CALL("Compilation", "oO", model, compilation);
}
int ANeuralNetworksCompilation_createForDevices(
    ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices, uint32_t deviceCount,
    ANeuralNetworksCompilation** compilation) {
    return CALL("Compilation", "ohO", model, devices, deviceCount, compilation);
}
int ANeuralNetworksCompilation_setPreference(
    ANeuralNetworksCompilation* compilation, int32_t preference) {
    return CALL("Compilation.set_preference", "oi", compilation, preference);
}
int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority) {
    return CALL("Compilation.set_priority", "oi", compilation, priority);
}
int ANeuralNetworksCompilation_setCaching(
    ANeuralNetworksCompilation* compilation, const char* folder, const uint8_t* token) {
    return CALL("Compilation.set_caching", "osp", compilation, folder, token);
}
int ANeuralNetworksCompilation_setTimeout(
    ANeuralNetworksCompilation* compilation, uint64_t duration) {
    return CALL("Compilation.set_timeout", "oq", compilation, duration);
}
int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
    return CALL("Compilation.finish", "o", compilation);
}
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
    return CALL("Compilation.input_granule", "ouU", compilation, index, alignment);
}
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
    return CALL("Compilation.input_granule", "ouU", compilation, index, padding);
}
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
    return CALL("Compilation.output_granule", "ouU", compilation, index, alignment);
}
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
    return CALL("Compilation.output_granule", "ouU", compilation, index, padding);
}
void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) {
    release(compilation);
}

int ANeuralNetworksExecution_create(
    ANeuralNetworksCompilation* compilation, ANeuralNetworksExecution** execution) {
    return CALL("Execution", "oO", compilation, execution);
}
int ANeuralNetworksExecution_setInput(
    ANeuralNetworksExecution* execution, int32_t index, const ANeuralNetworksOperandType* type,
    const void* buffer, size_t length) {
    return CALL("Execution.set_input", "oitr", execution, index, type, buffer, length);
}
int ANeuralNetworksExecution_setOutput(
    ANeuralNetworksExecution* execution, int32_t index, const ANeuralNetworksOperandType* type,
    void* buffer, size_t length) {
    return CALL("Execution.set_output", "oitw", execution, index, type, buffer, length);
}
int ANeuralNetworksExecution_setInputFromMemory(
    ANeuralNetworksExecution* execution, int32_t index, const ANeuralNetworksOperandType* type,
    const ANeuralNetworksMemory* memory, size_t offset, size_t length) {
    return CALL("Execution.set_input_from_memory", "oitozz",
                execution, index, type, memory, offset, length);
}
int ANeuralNetworksExecution_setOutputFromMemory(
    ANeuralNetworksExecution* execution, int32_t index, const ANeuralNetworksOperandType* type,
    const ANeuralNetworksMemory* memory, size_t offset, size_t length) {
    return CALL("Execution.set_output_from_memory", "oitozz",
                execution, index, type, memory, offset, length);
}
int ANeuralNetworksExecution_enableInputAndOutputPadding(
    ANeuralNetworksExecution* execution, bool enable) {
    return CALL("Execution.enable_padding", "ob", execution, enable);
}
int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable) {
    return CALL("Execution.set_reusable", "ob", execution, reusable);
}
int ANeuralNetworksExecution_setLoopTimeout(
    ANeuralNetworksExecution* execution, uint64_t duration) {
    return CALL("Execution.set_loop_timeout", "oq", execution, duration);
}
int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration) {
    return CALL("Execution.set_timeout", "oq", execution, duration);
}
int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure) {
    return CALL("Execution.set_timed", "ob", execution, measure);
}
int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
    return CALL("Execution.compute", "o", execution);
}
int ANeuralNetworksExecution_burstCompute(
    ANeuralNetworksExecution* execution, ANeuralNetworksBurst* burst) {
    return CALL("Execution.compute_in", "oo", execution, burst);
}
int ANeuralNetworksExecution_startCompute(
    ANeuralNetworksExecution* execution, ANeuralNetworksEvent** event) {
    return CALL("Execution.start", "oO", execution, event);
}
int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t dependencyCount, uint64_t duration, ANeuralNetworksEvent** event) {
    return CALL("Execution.start_after", "oeqO",
                execution, dependencies, dependencyCount, duration, event);
}
int ANeuralNetworksExecution_getOutputOperandRank(
    ANeuralNetworksExecution* execution, int32_t index, uint32_t* rank) {
    return CALL("Execution.output_rank", "oiU", execution, index, rank);
}
int ANeuralNetworksExecution_getOutputOperandDimensions(
    ANeuralNetworksExecution* execution, int32_t index, uint32_t* dimensions) {
    return CALL("Execution.output_dimensions", "oiV", execution, index, dimensions);
}
int ANeuralNetworksExecution_getDuration(
    const ANeuralNetworksExecution* execution, int32_t code, uint64_t* duration) {
    if (duration) *duration = UINT64_MAX;
    return CALL("Execution.duration", "oiQ", execution, code, duration);
}
void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) {
    release(execution);
}

int ANeuralNetworksBurst_create(
    ANeuralNetworksCompilation* compilation, ANeuralNetworksBurst** burst) {
    return CALL("Burst", "oO", compilation, burst);
}
void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst) {
    release(burst);
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
    return CALL("Event.wait", "o", event);
}
void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) {
    if (event) CALL("Event.settle", "o", event);
    release(event);
}

int ANeuralNetworksMemory_createFromAHardwareBuffer(
    const struct AHardwareBuffer* buffer, ANeuralNetworksMemory** memory) {
    return CALL("refuse_hardware_buffer", "pO", buffer, memory);
}
int ANeuralNetworksEvent_createFromSyncFenceFd(int fd, ANeuralNetworksEvent** event) {
    return CALL("refuse_fence", "iO", fd, event);
}
int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* fd) {
    if (fd) *fd = -1;
    return CALL("refuse_fence", "oI", event, fd);
}
