# Runs a program statement by statement.

const TYPES = Dict{String,DataType}(
    "bool" => Bool,
    "u8" => UInt8,
    "i32" => Int32,
    "u32" => UInt32,
    "i64" => Int64,
    "f32" => Float32,
    "f64" => Float64,
)
const SAME_ELEMENTS = ("reshape", "stop_gradient")
const KEYS = ("axes", "axis", "start", "stop", "step", "size", "before", "weights", "edge")

Base.@kwdef mutable struct Run
    settings::Json
    payload::Vector{UInt8}
    careless::Bool
    values::Dict{String,Any} = Dict()
    shapes::Dict{String,Vector{Int}} = Dict()
    outputs::IOBuffer = IOBuffer()
    stress::Dict{String,Int} = Dict()
    memory::Vector{Int} = []
    abandoned::Vector{WeakRef} = []  # What was left to the collector.
    garbage::Int = 0  # How many of those since the last collection.
    allocated::Int = 0  # Bytes since then.
    boxes::Int = 0
    pool::Int = typemax(Int)  # In use at the last `measure`.
end

count!(run::Run, mode::String) = run.stress[mode] = get(run.stress, mode, 0) + 1

has_hint(s::Json, hint::String) = hint in get(s, "hints", ())

function collect!(run::Run, mode::String)::Nothing
    if run.garbage > 0
        GC.gc(false)
        count!(run, mode)
    end
    run.garbage = run.allocated = 0
    return nothing
end

function host_array(run::Run, s::Json)::Vector
    T = TYPES[s["dtype"]]
    host = Vector{T}(undef, s["bytes"] ÷ sizeof(T))
    return read!(IOBuffer(view(run.payload, s["offset"] .+ (1:s["bytes"]))), host)
end

function keywords(run::Run, s::Json)::NamedTuple
    T = TYPES[s["dtype"]]
    given = Pair{Symbol,Any}[:to=>T, :shape=>Vector{Int}(s["shape"])]
    isempty(get(s, "args", ())) || push!(given, :from => run.shapes[s["args"][1]])
    haskey(s, "with") && push!(given, :with => COMBINERS[s["with"]])
    haskey(s, "value") &&
        push!(given, :value => T(parse(T <: Integer ? Int64 : Float64, s["value"])))
    for key in filter(key -> haskey(s, key), KEYS)
        push!(given, Symbol(key) => s[key] isa Vector ? Vector{Int}(s[key]) : s[key])
    end
    return (; given...)
end

function evaluate(run::Run, s::Json)::AbstractVector
    op = s["op"]
    if op == "input"
        pinned, external = has_hint(s, "pinned"), has_hint(s, "external")
        return upload(host_array(run, s); pinned, external)
    end
    operands = Any[run.values[name] for name in get(s, "args", ())]
    f = isempty(operands) ? nothing : elementwise(op, eltype(operands[1]))
    if f === nothing
        name = Symbol("op_", op in SAME_ELEMENTS ? "alias" : op)
        return getfield(Main, name)(operands...; keywords(run, s)...)
    end
    run.boxes += has_hint(s, "boxed")
    return broadcast_op(f, operands[1], operands[end], has_hint(s, "boxed"))
end

function broadcast_op(f::Function, x::AbstractVector, y::AbstractVector, boxed::Bool)
    result = similar(x, typeof(f(one(eltype(x)), one(eltype(x)))))
    return boxed ? result .= box_if_first.(f.(x, y), eachindex(x)) : result .= f.(x, y)
end

function define!(run::Run, s::Json)::Nothing
    if run.garbage > 0 && run.settings["lazy_gc"]
        count!(run, "lazy-gc")
    elseif run.allocated > get(run.settings, "nursery", typemax(Int))
        collect!(run, "tiny-nursery")
    end
    # The task hands nothing back, since it would keep that alive.
    on(s["stream"]) do
        value = run.values[s["name"]] = evaluate(run, s)
        run.careless && CUDA.enable_synchronization!(value, false)
        run.allocated += sizeof(value)
        nothing
    end
    run.shapes[s["name"]] = s["shape"]
    return nothing
end

"Unless the case is about the collector, it frees the array at once."
function drop!(run::Run, name::String)::Nothing
    value = pop!(run.values, name)
    if Device === Array || run.settings["lazy_gc"] || haskey(run.settings, "nursery")
        push!(run.abandoned, WeakRef(value))
        run.garbage += 1
    else
        free!(value)
        count!(run, "early-release")
    end
    return nothing
end

function run_loop!(run::Run, s::Json)::Nothing
    outside = Set(keys(run.values))
    function hand_over!(targets::Vector, sources::Vector)
        carried = [(share(run.values[name]), run.shapes[name]) for name in sources]
        for name in setdiff(keys(run.values), outside)
            drop!(run, name)
        end
        for (name, (value, shape)) in zip(targets, carried)
            run.values[name], run.shapes[name] = value, shape
        end
    end
    hand_over!(s["parameters"], s["args"])
    for _ in 1:s["passes"]
        run_block!(run, s["body"])
        hand_over!(s["parameters"], s["yields"])
    end
    hand_over!(s["results"], s["parameters"])
    return nothing
end

"Does what a full collection would, in a thousandth of the time."
function free_abandoned!(run::Run)::Nothing
    for array in run.abandoned
        value = array.value
        value === nothing || free!(value)
    end
    empty!(run.abandoned)
    return nothing
end

function measure!(run::Run)::Nothing
    free_abandoned!(run)
    finish()
    run.pool = pool_in_use(run.pool)
    push!(run.memory, run.pool + (run.boxes > 0 ? heap_in_use() : 0))
    return nothing
end

function evict!(run::Run, name::String)::Nothing
    host = Array(run.values[name])
    free!(run.values[name])
    run.values[name] = upload(host)
    count!(run, "evict")
    return nothing
end

function run_block!(run::Run, block::Vector)::Nothing
    for s::Json in block
        op = s["op"]
        if haskey(s, "name")
            define!(run, s)
        elseif op == "loop"
            run_loop!(run, s)
        elseif op == "output"
            foreach(name -> write(run.outputs, Array(run.values[name])), s["args"])
        elseif op == "drop"
            drop!(run, s["args"][1])
        elseif op == "evict"
            evict!(run, s["args"][1])
        elseif op == "collect"
            collect!(run, "early-release")
        elseif op == "measure"
            measure!(run)
        elseif op == "stall"
            stall(s["launch"], s["microseconds"])
        else
            error("$op is not declared")
        end
    end
    return nothing
end
