# Julia compiles a kernel for each function that it is given. Choosing the function at run time
# leaves one kernel for each element type and kind of op, so the compiler soon has nothing to do.

# Adapt.jl takes any function for a closure, which has a type parameter for each field.
struct OneOf{Functions<:Tuple,Index<:Integer} <: Function
    functions::Functions
    chosen::Index
end

@generated function (choice::OneOf{Functions})(arguments::Vararg{Any,N}) where {Functions,N}
    call(i) = :(choice.functions[$i](arguments...))
    last = fieldcount(Functions)
    branch(i, rest) = :(choice.chosen == $i ? $(call(i)) : $rest)
    return foldr(branch, 1:last-1; init = call(last))
end

choices(named::NamedTuple) = Dict{String,Function}(
    String(op) => OneOf(values(named), i) for (i, op) in enumerate(keys(named))
)

"A function of one operand, which is given that twice."
unary(f::Function) = (x, _) -> f(x)

const ARITHMETIC =
    (add = +, sub = -, mul = *, min = min, max = max, neg = unary(-), abs = unary(abs))
const BITWISE = (and = &, or = |, xor = xor, not = unary(~))
const ON_BOOLS = choices(BITWISE)
const ON_INTEGERS = choices((; ARITHMETIC..., BITWISE..., div = div, rem = rem))
const ON_FLOATS = choices((;
    ARITHMETIC...,
    div = /,
    map(unary, (; floor, exp, tanh))...,
    map(unary, (sqrt = nan_sqrt, log = nan_log, sin = nan_sin, cos = nan_cos))...,
))
const RELATIONS = choices((eq = ==, ne = !=, lt = <, le = <=, gt = >, ge = >=))
const COMBINERS = choices((add = +, min = min, max = max))
const ADD = COMBINERS["add"]

"Nothing unless the op is a function of one or two elements."
function elementwise(op::String, T::Type)::Union{Nothing,Function}
    table = T == Bool ? ON_BOOLS : T <: Integer ? ON_INTEGERS : ON_FLOATS
    return get(RELATIONS, op, get(table, op, nothing))
end

if Device !== Array
    CUDA.GPUArrays.neutral_element(with::OneOf, T) = neutral(with, T)
end
