# What differs between the devices, for Array. cuda.jl says what each function is for.

const Device = Array

versions() = Dict("julia" => string(VERSION))

upload(host::Vector; _...) = host

share(x::Vector, part::UnitRange = 1:length(x)) = length(part) == length(x) ? x : x[part]

free!(::Vector) = nothing

on(work::Function, ::Int) = fetch(@async work())

finish() = nothing
