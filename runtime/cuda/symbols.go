package cuda

// A symbol is one of the driver's functions. Each is bound by the exact name of one ABI: the plain cuMemAlloc, for
// one, takes 32-bit sizes, and only the header makes that name mean cuMemAlloc_v2.
type symbol uint8

const (
	cuInit symbol = iota
	cuDriverGetVersion
	cuGetErrorName
	cuGetErrorString
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDeviceGetPCIBusID
	cuDeviceGetAttribute
	cuDeviceTotalMem
	cuDevicePrimaryCtxRetain
	cuDevicePrimaryCtxRelease
	cuCtxPushCurrent
	cuCtxPopCurrent
	hipGetDeviceProperties

	cuStreamCreate
	cuStreamDestroy
	cuStreamQuery
	cuStreamSynchronize
	cuEventCreate
	cuEventDestroy
	cuEventRecord
	cuStreamWaitEvent
	cuEventQuery
	cuEventSynchronize
	cuEventElapsedTime
	cuEventElapsedTime2

	cuMemAlloc
	cuMemFree
	cuMemGetAddressRange
	cuPointerGetAttribute
	cuMemHostAlloc
	cuMemFreeHost
	cuMemcpyHtoDAsync
	cuMemcpyDtoHAsync
	cuMemcpyDtoDAsync
	cuMemsetD8Async

	cuMemPoolCreate
	cuMemPoolDestroy
	cuMemPoolSetAttribute
	cuMemPoolTrimTo
	cuMemAllocFromPoolAsync
	cuMemFreeAsync

	cuModuleLoadData
	cuModuleUnload
	cuModuleGetFunction
	cuFuncGetAttribute
	cuFuncSetAttribute
	cuLaunchKernel
	cuOccupancyMaxPotentialClusterSize

	cuStreamBeginCapture
	cuStreamEndCapture
	cuGraphInstantiateWithFlags
	cuGraphDestroy
	cuGraphLaunch
	cuGraphExecDestroy

	symbolCount
)

// A feature is a set of symbols that are of use only together.
type feature uint8

const (
	core feature = iota // without which the driver is refused
	pools
	graphs
	clusters
	oldTimer
	newTimer
	sharedOptIn // a kernel must ask before its blocks can have all the shared memory
	frames      // the driver tells how much stack a kernel needs
	properties  // HIP's description of a device
	featureCount
)

// symbols gives each function's name in CUDA, its feature, and the version that brought it if that is 11.0 or later.
var symbols = [symbolCount]struct {
	name    string
	feature feature
	since   Version
}{
	cuInit:                    {name: "cuInit"},
	cuDriverGetVersion:        {name: "cuDriverGetVersion"},
	cuGetErrorName:            {name: "cuGetErrorName"},
	cuGetErrorString:          {name: "cuGetErrorString"},
	cuDeviceGetCount:          {name: "cuDeviceGetCount"},
	cuDeviceGet:               {name: "cuDeviceGet"},
	cuDeviceGetName:           {name: "cuDeviceGetName"},
	cuDeviceGetPCIBusID:       {name: "cuDeviceGetPCIBusId"},
	cuDeviceGetAttribute:      {name: "cuDeviceGetAttribute"},
	cuDeviceTotalMem:          {name: "cuDeviceTotalMem_v2"},
	cuDevicePrimaryCtxRetain:  {name: "cuDevicePrimaryCtxRetain"},
	cuDevicePrimaryCtxRelease: {name: "cuDevicePrimaryCtxRelease_v2", since: 11000},
	cuCtxPushCurrent:          {name: "cuCtxPushCurrent_v2"},
	cuCtxPopCurrent:           {name: "cuCtxPopCurrent_v2"},
	hipGetDeviceProperties:    {feature: properties},

	cuStreamCreate:      {name: "cuStreamCreate"},
	cuStreamDestroy:     {name: "cuStreamDestroy_v2"},
	cuStreamQuery:       {name: "cuStreamQuery"},
	cuStreamSynchronize: {name: "cuStreamSynchronize"},
	cuEventCreate:       {name: "cuEventCreate"},
	cuEventDestroy:      {name: "cuEventDestroy_v2"},
	cuEventRecord:       {name: "cuEventRecord"},
	cuStreamWaitEvent:   {name: "cuStreamWaitEvent"},
	cuEventQuery:        {name: "cuEventQuery"},
	cuEventSynchronize:  {name: "cuEventSynchronize"},
	cuEventElapsedTime:  {name: "cuEventElapsedTime", feature: oldTimer},
	cuEventElapsedTime2: {name: "cuEventElapsedTime_v2", feature: newTimer, since: 12080},

	cuMemAlloc:            {name: "cuMemAlloc_v2"},
	cuMemFree:             {name: "cuMemFree_v2"},
	cuMemGetAddressRange:  {name: "cuMemGetAddressRange_v2"},
	cuPointerGetAttribute: {name: "cuPointerGetAttribute"},
	cuMemHostAlloc:        {name: "cuMemHostAlloc"},
	cuMemFreeHost:         {name: "cuMemFreeHost"},
	cuMemcpyHtoDAsync:     {name: "cuMemcpyHtoDAsync_v2"},
	cuMemcpyDtoHAsync:     {name: "cuMemcpyDtoHAsync_v2"},
	cuMemcpyDtoDAsync:     {name: "cuMemcpyDtoDAsync_v2"},
	cuMemsetD8Async:       {name: "cuMemsetD8Async"},

	cuMemPoolCreate:         {name: "cuMemPoolCreate", feature: pools, since: 11020},
	cuMemPoolDestroy:        {name: "cuMemPoolDestroy", feature: pools, since: 11020},
	cuMemPoolSetAttribute:   {name: "cuMemPoolSetAttribute", feature: pools, since: 11020},
	cuMemPoolTrimTo:         {name: "cuMemPoolTrimTo", feature: pools, since: 11020},
	cuMemAllocFromPoolAsync: {name: "cuMemAllocFromPoolAsync", feature: pools, since: 11020},
	cuMemFreeAsync:          {name: "cuMemFreeAsync", feature: pools, since: 11020},

	cuModuleLoadData:    {name: "cuModuleLoadData"},
	cuModuleUnload:      {name: "cuModuleUnload"},
	cuModuleGetFunction: {name: "cuModuleGetFunction"},
	cuFuncGetAttribute:  {name: "cuFuncGetAttribute", feature: frames},
	cuFuncSetAttribute:  {name: "cuFuncSetAttribute", feature: sharedOptIn},
	cuLaunchKernel:      {name: "cuLaunchKernel"},

	cuOccupancyMaxPotentialClusterSize: {name: "cuOccupancyMaxPotentialClusterSize", feature: clusters, since: 11080},

	cuStreamBeginCapture:        {name: "cuStreamBeginCapture_v2", feature: graphs},
	cuStreamEndCapture:          {name: "cuStreamEndCapture", feature: graphs},
	cuGraphInstantiateWithFlags: {name: "cuGraphInstantiateWithFlags", feature: graphs, since: 11040},
	cuGraphDestroy:              {name: "cuGraphDestroy", feature: graphs},
	cuGraphLaunch:               {name: "cuGraphLaunch", feature: graphs},
	cuGraphExecDestroy:          {name: "cuGraphExecDestroy", feature: graphs},
}
