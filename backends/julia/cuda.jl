# What differs between the devices, for CuArray.

const Device = CUDA.CuArray

versions() = Dict(
    "julia" => string(VERSION),
    "CUDA.jl" => string(pkgversion(CUDA)),
    "GPUCompiler.jl" => string(pkgversion(CUDA.GPUCompiler)),
    "toolkit" => string(CUDA.runtime_version()),
    "gpu" => CUDA.name(CUDA.device()),
)

function upload(host::Vector{T}; pinned::Bool = false, external::Bool = false) where {T}
    isempty(host) && return Device{T}(undef, 0)
    pinned && CUDA.pin(host)
    external || return Device(host)
    memory = convert(CUDA.CuPtr{T}, CUDA.alloc(CUDA.DeviceMemory, sizeof(host)))
    return copyto!(unsafe_wrap(Device, memory, length(host); own = true), host)
end

"A view, which keeps the memory alive even if its parent is freed."
share(x::Device, part::UnitRange = 1:length(x)) = view(x, part)

free!(x::Device) = CUDA.unsafe_free!(x)

const STREAMS = Dict{Int,CUDA.CuStream}()

"Does the work in a task of its own. CUDA.jl itself waits where an array changes streams."
on(work::Function, stream::Int) =
    fetch(@async CUDA.stream!(work, get!(CUDA.CuStream, STREAMS, stream)))

finish() = CUDA.device_synchronize()

# It escapes into a call, so it has to be allocated. Its size makes a single one easy to see.

mutable struct Box{T}
    value::T
    padding::NTuple{256,Int64}
    Box(value::T) where {T} = new{T}(value)
end

@noinline unbox(box::Box) = box.value

box_if_first(value::Real, index::Int) = index == 1 ? unbox(Box(value)) : value

"Counts what the device's heap has left, by taking all of it and giving it back."
function count_heap!(total)::Nothing
    size, last, total[1] = 1 << 20, C_NULL, 0
    while size >= 256
        block = ccall("extern malloc", llvmcall, Ptr{Cvoid}, (Csize_t,), size)
        if block == C_NULL
            size ÷= 2
        else
            unsafe_store!(Ptr{Ptr{Cvoid}}(block), last)
            last = block
            total[1] += size
        end
    end
    while last != C_NULL
        block, last = last, unsafe_load(Ptr{Ptr{Cvoid}}(last))
        ccall("extern free", llvmcall, Cvoid, (Ptr{Cvoid},), block)
    end
    return nothing
end

function heap_in_use()::Int
    total = Device{Int}(undef, 1)
    CUDA.@cuda count_heap!(total)
    left = Array(total)[1]
    free!(total)
    return CUDA.limit(CUDA.LIMIT_MALLOC_HEAP_SIZE) - left
end

"What arrays hold, after a collection. A full one is slow, so it is kept for more than `expected`."
function pool_in_use(expected::Int)::Int
    live() = CUDA.alloc_stats.alloc_bytes - CUDA.alloc_stats.free_bytes
    GC.gc(false)
    live() > expected && GC.gc(true)
    return live()
end

"Makes a launch or copy, counted from now, start late. It needs the preloaded library."
stall(launch::Int, microseconds::Int) =
    ccall(:gpufuzz_stall, Cvoid, (UInt32, UInt32), launch, microseconds)
