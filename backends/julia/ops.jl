# The ops. An export holds the paragraphs that it needs, of this file and of cpu.jl or cuda.jl.
#
# Every array is a vector in row-major order, so no kernel is compiled for a rank. `from` is the
# shape of the first operand, `shape` that of the result, and axes and indices count from 0.

"The array with what lies after the axis, along it and before it as its three dimensions."
lines(x::AbstractVector, shape::Vector, axis::Int) =
    reshape(x, prod(shape[axis+2:end]; init = 1), shape[axis+1], prod(shape[1:axis]; init = 1))

"The vector of f(0), f(1), ..."
tabulate(f::Function, T::Type, count::Int) = Device{T}(undef, count) .= f.(0:count-1)

"The same for f(after, along, before), with the indices of `lines`."
function tabulate_lines(f::Function, T::Type, shape::Vector, axis::Int)
    inner, extent = prod(shape[axis+2:end]; init = 1), shape[axis+1]
    return tabulate(T, prod(shape; init = 1)) do i
        f(i % inner + 1, i ÷ inner % extent + 1, i ÷ inner ÷ extent + 1)
    end
end

# On the CPU, Julia throws where IEEE 754 gives NaN.

nan_sqrt(x::AbstractFloat) = x < 0 ? oftype(x, NaN) : sqrt(x)

nan_log(x::AbstractFloat) = x < 0 ? oftype(x, NaN) : log(x)

nan_sin(x::AbstractFloat) = isinf(x) ? oftype(x, NaN) : sin(x)

nan_cos(x::AbstractFloat) = isinf(x) ? oftype(x, NaN) : cos(x)

op_select(c::AbstractVector, x::AbstractVector, y::AbstractVector; _...) =
    similar(x) .= ifelse.(c, x, y)

function cast(::Type{T}, x::Real) where {T}
    T == Bool && return x != 0
    T <: AbstractFloat && return T(x)
    return (x isa Integer ? x : unsafe_trunc(Int64, x)) % T
end

op_cast(x::AbstractVector; to::Type{T}, _...) where {T} =
    similar(x, T) .= (element -> cast(T, element)).(x)

op_fill(; to::Type, shape::Vector, value::Real, _...) =
    fill!(Device{to}(undef, prod(shape; init = 1)), value)

op_iota(; to::Type{T}, shape::Vector, axis::Int, _...) where {T} =
    tabulate_lines((_, along, _) -> cast(T, along - 1), T, shape, axis)

op_alias(x::AbstractVector; _...) = share(x)

"The positions `chosen` of each line, from 1 on."
function part_of(x::AbstractVector, from::Vector, axis::Int, chosen::AbstractVector)
    whole = lines(x, from, axis)
    isempty(x) || isempty(chosen) ? similar(x, 0) : vec(@inbounds whole[:, chosen, :])
end

"Overwrites them."
function put_part!(x::AbstractVector, shape::Vector, axis::Int, chosen::AbstractVector, part)
    whole = lines(x, shape, axis)
    if !isempty(part)
        @inbounds whole[:, chosen, :] = reshape(part, size(whole, 1), :, size(whole, 3))
    end
    return x
end

"Axis `targets[i]` of the result runs along axis `sources[i]` of the operand."
function rearranged(x::AbstractVector, from::Vector, shape::Vector, sources, targets)
    steps = zeros(Int, 4)
    steps[targets.+1] .= (prod(from[axis+2:end]; init = 1) for axis in sources)
    strides = ntuple(axis -> steps[axis], 4)
    blocks = ntuple(axis -> prod(shape[axis+1:end]; init = 1), 4)
    extents = ntuple(axis -> Int(get(shape, axis, 1)), 4)
    chosen = tabulate(Int, prod(shape; init = 1)) do i
        1 + sum(map((block, extent, step) -> i ÷ block % extent * step, blocks, extents, strides))
    end
    return part_of(x, [length(x)], 0, chosen)
end

op_transpose(x::AbstractVector; from::Vector, shape::Vector, axes::Vector, _...) =
    rearranged(x, from, shape, axes, 0:length(from)-1)

op_broadcast(x::AbstractVector; from::Vector, shape::Vector, axes::Vector, _...) =
    rearranged(x, from, shape, 0:length(from)-1, axes)

function op_slice(x::AbstractVector; from::Vector, axis::Int, start, stop, step, _...)
    if axis == 0 && step == 1 && start < stop
        row = prod(from[2:end]; init = 1)
        return share(x, start*row+1:stop*row)
    end
    return part_of(x, from, axis, start+1:step:stop)
end

op_reverse(x::AbstractVector; from::Vector, axis::Int, _...) =
    part_of(x, from, axis, from[axis+1]:-1:1)

function op_concat(x::AbstractVector, y::AbstractVector; from::Vector, shape, axis::Int, _...)
    both = put_part!(similar(x, length(x) + length(y)), shape, axis, 1:1:from[axis+1], x)
    return put_part!(both, shape, axis, from[axis+1]+1:1:shape[axis+1], y)
end

function op_pad(x::AbstractVector; from::Vector, shape::Vector, axis::Int, before::Int, _...)
    wide = op_fill(; to = eltype(x), shape, value = 0)
    return put_part!(wide, shape, axis, before+1:1:before+from[axis+1], x)
end

function op_update(x::AbstractVector, u::AbstractVector; from::Vector, axis, start, step, _...)
    count = isempty(u) ? 0 : length(u) * from[axis+1] ÷ length(x)
    return put_part!(copy(x), from, axis, range(start + 1; step, length = count), u)
end

"`count` positions from a start that only the device knows."
window(start::AbstractVector, count::Int, extent::Int) =
    tabulate(Int, count) do i
        clamp(start[1] + (start[1] < 0) * extent, 0, extent - count) + i + 1
    end

op_slice_at(x::AbstractVector, start::AbstractVector; from::Vector, axis::Int, size::Int, _...) =
    part_of(x, from, axis, window(start, size, from[axis+1]))

function op_update_at(x::AbstractVector, u, start::AbstractVector; from::Vector, axis::Int, _...)
    count = isempty(u) ? 0 : length(u) * from[axis+1] ÷ length(x)
    return put_part!(copy(x), from, axis, window(start, count, from[axis+1]), u)
end

"Indices from 1 on. They are clamped, so that a bug gives wrong values and no stray access."
positions(indices::AbstractVector, extent::Int) = clamp.(indices .+ 1, 1, extent)

op_gather(x::AbstractVector, indices::AbstractVector; from::Vector, axis::Int, _...) =
    part_of(x, from, axis, positions(indices, from[axis+1]))

function op_scatter_add(x::AbstractVector, indices, updates; from::Vector, axis::Int, _...)
    result = copy(x)
    isempty(updates) && return result
    target, chosen = lines(result, from, axis), positions(indices, from[axis+1])
    terms = reshape(updates, size(target, 1), :, size(target, 3))
    tabulate_lines(Bool, [size(target, 3), 1, size(target, 1)], 1) do after, _, before
        for k in eachindex(chosen)
            target[after, chosen[k], before] += terms[after, k, before]
        end
        true
    end
    return result
end

neutral(with::Function, T::Type) =
    with(T(1), T(2)) == 3 ? zero(T) : with(T(1), T(2)) == 1 ? typemax(T) : typemin(T)

function op_fold(x::AbstractVector{T}; from::Vector, shape, axis::Int, with, _...) where {T}
    isempty(x) && return op_fill(; to = T, shape, value = 0)
    return vec(mapreduce(identity, with, lines(x, from, axis); dims = 2, init = neutral(with, T)))
end

function op_scan(x::AbstractVector; from::Vector, axis::Int, with::Function, _...)
    isempty(x) ? similar(x) : vec(accumulate(with, lines(x, from, axis); dims = 2))
end

"Combines each segment of each line. `running` gets the total after each element, if it has room."
function segments(x::AbstractVector{T}, lengths, from, axis, with, running) where {T}
    terms = lines(x, from, axis)
    ends = op_scan(op_cast(lengths; to = Int); from = [length(lengths)], axis = 0, with = ADD)
    start = neutral(with, T)
    shape = [size(terms, 3), length(lengths), size(terms, 1)]
    return tabulate_lines(T, shape, 1) do after, segment, before
        total = start
        for k in max(segment > 1 ? ends[segment-1] : 0, 0)+1:min(ends[segment], size(terms, 2))
            total = with(total, terms[after, k, before])
            isempty(running) || (running[LinearIndices(terms)[after, k, before]] = total)
        end
        total
    end
end

op_fold_segments(x::AbstractVector, lengths; from::Vector, axis::Int, with::Function, _...) =
    segments(x, lengths, from, axis, with, similar(x, 0))

function op_scan_segments(x::AbstractVector, lengths; from::Vector, axis::Int, with, _...)
    running = similar(x)
    segments(x, lengths, from, axis, with, running)
    return running
end

function op_stencil(x::AbstractVector{T}; from::Vector, axis, weights, edge::String, _...) where {T}
    terms, extent, width = lines(x, from, axis), from[axis+1], length(weights)
    factors = ntuple(tap -> T(get(weights, tap, 0)), 9)
    wraps, is_zero = edge == "wrap", edge == "zero"
    return tabulate_lines(T, from, axis) do after, along, before
        total = zero(T)
        for tap in 1:width
            k = along + tap - 1 - width ÷ 2
            inside = wraps ? mod1(k, extent) : clamp(k, 1, extent)
            if !is_zero || inside == k
                total += factors[tap] * terms[after, inside, before]
            end
        end
        total
    end
end

function op_matmul(x::AbstractVector{T}, y::AbstractVector; from::Vector, shape, _...) where {T}
    rows, depth, columns = from[end-1], from[end], shape[end]
    return tabulate(T, prod(shape; init = 1)) do i
        row, column = divrem(i, columns)
        total = zero(T)
        for k in 0:depth-1
            total += x[row*depth+k+1] * y[(row÷rows*depth+k)*columns+column+1]
        end
        total
    end
end

op_sort(x::AbstractVector; from::Vector, axis::Int, _...) =
    isempty(x) ? similar(x) : vec(sort(lines(x, from, axis); dims = 2))
