# Frames, and as much of JSON as the harness writes: no fractions, and no null.

const Json = Dict{String,Any}

function read_string(input::IO)::String
    text = IOBuffer()
    while (letter = read(input, Char)) != '"'
        print(text, letter == '\\' ? read(input, Char) : letter)
    end
    return String(take!(text))
end

"Calls `read_item` until the closing bracket."
function read_items(read_item::Function, input::IO, closing::Char)::Nothing
    while peek(skipchars(isspace, input), Char) != closing
        read_item()
        peek(input, Char) == ',' && skip(input, 1)
    end
    skip(input, 1)
    return nothing
end

function read_json(input::IO)::Any
    first = read(skipchars(isspace, input), Char)
    if first == '{'
        object = Json()
        read_items(input, '}') do
            key = read_json(input)
            skip(input, 1)
            object[key] = read_json(input)
        end
        return object
    elseif first == '['
        items = Any[]
        read_items(() -> push!(items, read_json(input)), input, ']')
        return items
    elseif first == '"'
        return read_string(input)
    end
    word = string(first)
    while !(peek(input, Char) in ",]}\n")
        word *= read(input, Char)
    end
    return word in ("true", "false") ? word == "true" : parse(Int, word)
end

function json_text(@nospecialize(value))::String
    if value isa AbstractDict
        pairs = [json_text(string(key)) * ":" * json_text(item) for (key, item) in value]
        return "{" * join(pairs, ",") * "}"
    elseif value isa AbstractVector
        return "[" * join(String[json_text(item) for item in value], ",") * "]"
    elseif value isa AbstractString
        plain = map(letter -> isvalid(letter) && letter >= ' ' ? letter : ' ', value)
        return '"' * replace(plain, '\\' => "\\\\", '"' => "\\\"") * '"'
    end
    return string(value)
end

function receive(input::IO)::Tuple{Json,Vector{UInt8}}
    message_bytes, payload_bytes = read(input, UInt32), read(input, UInt64)
    message = read!(input, Vector{UInt8}(undef, message_bytes))
    return read_json(IOBuffer(message)), read!(input, Vector{UInt8}(undef, payload_bytes))
end

function send(output::IO, message::Json, payload::Vector{UInt8} = UInt8[])::Nothing
    text = json_text(message)
    write(output, UInt32(sizeof(text)), UInt64(length(payload)), text, payload)
    flush(output)
    return nothing
end
