/* The released functions and type names. This compiles only if each function is declared with its
 * released type, and links only if each is exported. */
#include <NeuralNetworks.h>
#include <android/NeuralNetworks.h>
#include <android/sharedmem.h>
#include <sharedmem.h>

#define FUNCTION(result, name, ...) result (*released_##name)(__VA_ARGS__) = name
#define NN(result, name, ...) FUNCTION(result, ANeuralNetworks##name, __VA_ARGS__)

typedef ANeuralNetworksBurst Burst;
typedef ANeuralNetworksCompilation Compilation;
typedef ANeuralNetworksDevice Device;
typedef ANeuralNetworksEvent Event;
typedef ANeuralNetworksExecution Execution;
typedef ANeuralNetworksMemory Memory;
typedef ANeuralNetworksMemoryDesc MemoryDesc;
typedef ANeuralNetworksModel Model;
typedef ANeuralNetworksOperandType OperandType;
typedef ANeuralNetworksOperationType OperationType;
typedef ANeuralNetworksSymmPerChannelQuantParams SymmPerChannelQuantParams;

NN(int64_t, _getRuntimeFeatureLevel, void);
NN(uint64_t, _getDefaultLoopTimeout, void);
NN(uint64_t, _getMaximumLoopTimeout, void);
NN(int, _getDeviceCount, uint32_t*);
NN(int, _getDevice, uint32_t, Device**);
NN(int, Device_getName, const Device*, const char**);
NN(int, Device_getVersion, const Device*, const char**);
NN(int, Device_getType, const Device*, int32_t*);
NN(int, Device_getFeatureLevel, const Device*, int64_t*);
NN(int, Device_wait, const Device*);
NN(int, Memory_createFromFd, size_t, int, int, size_t, Memory**);
NN(int, Memory_createFromDesc, const MemoryDesc*, Memory**);
NN(int, Memory_copy, const Memory*, const Memory*);
NN(void, Memory_free, Memory*);
NN(int, MemoryDesc_create, MemoryDesc**);
NN(int, MemoryDesc_addInputRole, MemoryDesc*, const Compilation*, uint32_t, float);
NN(int, MemoryDesc_addOutputRole, MemoryDesc*, const Compilation*, uint32_t, float);
NN(int, MemoryDesc_setDimensions, MemoryDesc*, uint32_t, const uint32_t*);
NN(int, MemoryDesc_finish, MemoryDesc*);
NN(void, MemoryDesc_free, MemoryDesc*);
NN(int, Model_create, Model**);
NN(int, Model_addOperand, Model*, const OperandType*);
NN(int, Model_setOperandValue, Model*, int32_t, const void*, size_t);
NN(int, Model_setOperandValueFromMemory, Model*, int32_t, const Memory*, size_t, size_t);
NN(int, Model_setOperandValueFromModel, Model*, int32_t, const Model*);
NN(int, Model_setOperandSymmPerChannelQuantParams, Model*, int32_t,
   const SymmPerChannelQuantParams*);
NN(int, Model_addOperation, Model*, OperationType, uint32_t, const uint32_t*, uint32_t,
   const uint32_t*);
NN(int, Model_identifyInputsAndOutputs, Model*, uint32_t, const uint32_t*, uint32_t,
   const uint32_t*);
NN(int, Model_relaxComputationFloat32toFloat16, Model*, bool);
NN(int, Model_finish, Model*);
NN(int, Model_getSupportedOperationsForDevices, const Model*, const Device* const*, uint32_t,
   bool*);
NN(void, Model_free, Model*);
NN(int, Compilation_create, Model*, Compilation**);
NN(int, Compilation_createForDevices, Model*, const Device* const*, uint32_t, Compilation**);
NN(int, Compilation_setPreference, Compilation*, int32_t);
NN(int, Compilation_setPriority, Compilation*, int);
NN(int, Compilation_setCaching, Compilation*, const char*, const uint8_t*);
NN(int, Compilation_setTimeout, Compilation*, uint64_t);
NN(int, Compilation_finish, Compilation*);
NN(int, Compilation_getPreferredMemoryAlignmentForInput, const Compilation*, uint32_t, uint32_t*);
NN(int, Compilation_getPreferredMemoryPaddingForInput, const Compilation*, uint32_t, uint32_t*);
NN(int, Compilation_getPreferredMemoryAlignmentForOutput, const Compilation*, uint32_t, uint32_t*);
NN(int, Compilation_getPreferredMemoryPaddingForOutput, const Compilation*, uint32_t, uint32_t*);
NN(void, Compilation_free, Compilation*);
NN(int, Execution_create, Compilation*, Execution**);
NN(int, Execution_setInput, Execution*, int32_t, const OperandType*, const void*, size_t);
NN(int, Execution_setOutput, Execution*, int32_t, const OperandType*, void*, size_t);
NN(int, Execution_setInputFromMemory, Execution*, int32_t, const OperandType*, const Memory*,
   size_t, size_t);
NN(int, Execution_setOutputFromMemory, Execution*, int32_t, const OperandType*, const Memory*,
   size_t, size_t);
NN(int, Execution_enableInputAndOutputPadding, Execution*, bool);
NN(int, Execution_setReusable, Execution*, bool);
NN(int, Execution_setLoopTimeout, Execution*, uint64_t);
NN(int, Execution_setTimeout, Execution*, uint64_t);
NN(int, Execution_setMeasureTiming, Execution*, bool);
NN(int, Execution_compute, Execution*);
NN(int, Execution_burstCompute, Execution*, Burst*);
NN(int, Execution_startCompute, Execution*, Event**);
NN(int, Execution_startComputeWithDependencies, Execution*, const Event* const*, uint32_t, uint64_t,
   Event**);
NN(int, Execution_getOutputOperandRank, Execution*, int32_t, uint32_t*);
NN(int, Execution_getOutputOperandDimensions, Execution*, int32_t, uint32_t*);
NN(int, Execution_getDuration, const Execution*, int32_t, uint64_t*);
NN(void, Execution_free, Execution*);
NN(int, Burst_create, Compilation*, Burst**);
NN(void, Burst_free, Burst*);
NN(int, Event_wait, Event*);
NN(void, Event_free, Event*);
NN(int, Memory_createFromAHardwareBuffer, const struct AHardwareBuffer*, Memory**);
NN(int, Event_createFromSyncFenceFd, int, Event**);
NN(int, Event_getSyncFenceFd, const Event*, int*);
FUNCTION(int, ASharedMemory_create, const char*, size_t);
FUNCTION(size_t, ASharedMemory_getSize, int);

OperandCode released_OperandCode;
OperationCode released_OperationCode;
ANeuralNetworksExperimentalOperationCode released_ExperimentalOperationCode;
FuseCode released_FuseCode;
PaddingCode released_PaddingCode;
PreferenceCode released_PreferenceCode;
PriorityCode released_PriorityCode;
DeviceTypeCode released_DeviceTypeCode;
FeatureLevelCode released_FeatureLevelCode;
ResultCode released_ResultCode;
DurationCode released_DurationCode;

int main(void) { return 0; }
