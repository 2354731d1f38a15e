# The worker for julia:cpu and julia:cuda. See docs/protocol.md and docs/julia.md.

include("protocol.jl")

function load(start::Json)::Union{Nothing,String}
    if start["device"] == "cpu"
        include(joinpath(@__DIR__, "cpu.jl"))
    else
        # The user's own environment comes first, so that a checkout of CUDA.jl can be tested.
        push!(LOAD_PATH, @__DIR__)
        get!(ENV, "JULIA_CUDA_HARD_MEMORY_LIMIT", "75%")
        try
            @eval import CUDA
            @eval CUDA.functional(true)
        catch error
            return "CUDA.jl does not work here (see docs/julia.md): " * sprint(showerror, error)
        end
        include(joinpath(@__DIR__, "cuda.jl"))
    end
    for file in ("ops.jl", "choices.jl", "interpreter.jl", "serve.jl")
        include(joinpath(@__DIR__, file))
    end
    return nothing
end

function main()::Nothing
    requests, replies = fdio(3), fdio(4)
    try
        start, _ = receive(requests)
        trouble = load(start)
        if trouble === nothing
            Base.invokelatest(() -> serve(requests, replies, start))
        else
            send(replies, Json("type" => "unavailable", "message" => trouble))
        end
    catch error
        error isa EOFError || rethrow()
    end
    return nothing
end

main()
