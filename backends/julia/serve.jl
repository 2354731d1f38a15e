# What the worker declares, and how it answers.

# Boxes outlive their runs, and only a new process has an empty heap. This many take half of it.
const HEAP_BYTES = 32 << 20
const MOST_BOXES = HEAP_BYTES ÷ 2 ÷ 2048

function declaration()::Json
    parts = open(read_json, joinpath(@__DIR__, "declaration.json"))
    declared = merge(parts["common"], parts[Device === Array ? "cpu" : "cuda"])
    declared["versions"] = versions()
    Device === Array || (declared["free_memory"] = CUDA.free_memory() ÷ 4 * 3)
    return declared
end

function every_statement(block::Vector)::Vector{Json}
    nested(s) = s["op"] == "loop" ? every_statement(s["body"]) : [s]
    return reduce(vcat, map(nested, block); init = Json[])
end

"Overwrites what the last run has left in the pool."
function scrub(statements::Vector{Json})::Nothing
    size_of(s) = prod(s["shape"]; init = sizeof(TYPES[s["dtype"]]))
    for stream in 0:3
        sizes = [size_of(s) for s in statements if get(s, "stream", -1) == stream]
        on(stream) do
            try
                foreach(free!, [fill!(Device{UInt8}(undef, size), 0x5a) for size in sizes])
            catch error
                error isa CUDA.OutOfGPUMemoryError || rethrow()  # The cap may not allow it.
            end
        end
    end
    return finish()
end

function report_failure!(reply::Json, @nospecialize(error))::Nothing
    while error isa TaskFailedException
        error = error.task.exception
    end
    # After an illegal access this throws too, which ends the worker.
    try
        finish()
    catch again
        again isa CUDA.KernelException || rethrow()
    end
    refused = error isa OutOfMemoryError || (Device !== Array && error isa CUDA.OutOfGPUMemoryError)
    reply["type"] = refused ? "out-of-memory" : "rejected"
    reply["message"] = sprint(showerror, error)
    return nothing
end

function serve(requests::IO, replies::IO, start::Json)::Nothing
    if Device !== Array
        # CUDA.jl leaves a long wait to a helper thread, while the task that asked for it sleeps.
        ccall(:gpufuzz_count_waits, Cvoid, (UInt32,), 1)
        CUDA.context()
        CUDA.limit!(CUDA.LIMIT_MALLOC_HEAP_SIZE, HEAP_BYTES)
    end
    send(replies, declaration())
    program, boxes = Json(), 0
    while true
        request, payload = receive(requests)
        if request["type"] == "prepare"
            program = request
            send(replies, Json("type" => "prepared", "id" => request["id"]))
            continue
        end
        run = Run(; settings = program["settings"], payload, careless = start["careless"])
        reply = Json("type" => "done", "id" => request["id"], "stress" => run.stress)
        try
            if Device !== Array && request["scrub"]
                scrub(every_statement(program["statements"]))
            end
            run_block!(run, program["statements"])
            finish()
        catch error
            report_failure!(reply, error)
        end
        boxes += run.boxes
        reply["memory"], reply["spent"] = run.memory, boxes > MOST_BOXES
        foreach(free!, values(run.values))
        free_abandoned!(run)
        send(replies, reply, reply["type"] == "done" ? take!(run.outputs) : UInt8[])
    end
end
