---@meta moonlet
-- Definitions for the Lua language server, which `make docs` generates. Add this folder to the
-- setting workspace.library.

---@class moonlet
local ml = {}

---@class moonlet.options.layer
---@field name? string # Goes before the names of its weights.
---@field trainable? boolean # False starts its weights frozen. Default: true
---@field lr_scale? number # Multiplies the learning rate for its weights. Default: 1
---@field weight_decay? number # Replaces the optimizer's for its weights.
---@field init? "default"|"zeros"|"ones"|"normal"|"lecun_uniform"|"lecun_normal"|"xavier_uniform"|"xavier_normal"|"he_uniform"|"he_normal" # How its matrices and filters start; the default is PyTorch's. Default: default
---@field bias_init? "default"|"zeros"|"ones"|"normal"|"lecun_uniform"|"lecun_normal"|"xavier_uniform"|"xavier_normal"|"he_uniform"|"he_normal" # How its biases start. Default: default

---@class moonlet.Data
local Data = {}

---@class moonlet.options.data.augment
---@field flip? boolean # Mirror half of the images. Default: false
---@field shift? integer # Move an image by up to this many pixels each way, or a sequence by as many steps.
---@field brightness? number # Multiply the sample by a factor within this distance of 1.
---@field noise? number # Add uniform noise with this standard deviation.

---samples that `fit` varies anew each epoch, before they are normalised. `evaluate` and `predict` see them unvaried. A shift repeats the edge
---@param options? moonlet.options.data.augment
---@return moonlet.Data
---@return any ...
function Data:augment(options, ...) end

---the name of a class; ids count from 0
---@param id? any
---@return any
---@return any ...
function Data:class_name(id, ...) end

---a list of names, empty if there are none
---@return any
---@return any ...
function Data:classes(...) end

---@return any
---@return any ...
function Data:close(...) end

---the file that a sample of a folder came from
---@param i? any
---@return any
---@return any ...
function Data:file(i, ...) end

---the count; one sample's `x, y`
---@param i? any
---@return any
---@return any ...
function Data:get(i, ...) end

---@class moonlet.options.data.normalize
---@field mean? any
---@field deviation? any

---the first input less its mean, over its deviation: by channel for C×H×W, else along the last axis. One-hot inputs stay as they are. Split first, so that the test part does not count
---@param options? moonlet.options.data.normalize
---@return moonlet.Data
---@return any ...
function Data:normalize(options, ...) end

---`{ source, columns, label, classes, mean, deviation }`, as far as they apply
---@return any
---@return any ...
function Data:schema(...) end

---another order; `fit` shuffles each epoch anyway
---@param seed? any
---@return moonlet.Data
---@return any ...
function Data:shuffle(seed, ...) end

---@class moonlet.options.data.split
---@field shuffle? any
---@field seed? any

---a random part for each size, and one for what is left. A size is a share below 1, or a count. `shuffle = false` keeps the order, as a time series needs
---@param size? any
---@param options? moonlet.options.data.split
---@return moonlet.Data
---@return any ...
function Data:split(size, options, ...) end

---@class moonlet.Layer
---@overload fun(...: any): moonlet.Tensor
local Layer = {}

---@return any
---@return any ...
function Layer:close(...) end

---@return any
---@return any ...
function Layer:kind(...) end

---@return any
---@return any ...
function Layer:name(...) end

---another layer's weight as a symbol, for tying; call that layer first
---@param name? any
---@return any
---@return any ...
function Layer:weight(name, ...) end

---@class moonlet.LanguageModel
---@field [string] any
local LanguageModel = {}

---@return any
---@return any ...
function LanguageModel:attach(...) end

---the ordinary model from ids to logits; call `lm:changed()` after setting its weights
---@return any
---@return any ...
function LanguageModel:changed(...) end

---@class moonlet.options.lm.compile
---@field batch? integer # The most samples in a step. Default: 32
---@field max_length? integer # The largest size of an open axis; 0 sets no limit. Default: 0
---@field accumulate? integer # Steps whose gradients make one update, exactly as if they were one batch. Default: 1
---@field average_every? integer # Under mpirun, each rank trains on data of its own, and the weights are averaged after this many steps; with 0, the ranks share each batch. Default: 0
---@field clip_norm? number # Scales the gradients down to this global norm; 0 does not clip. Default: 0
---@field memory? integer|string # The most that weights, optimizer state, activations, scratch and the batch may take; 0 sets no limit.
---@field soft_labels? boolean # Plans for labels that are probabilities, shaped like the output, in place of ids. Default: false
---@field swap? string # A folder for what `memory` has no room for.
---@field precision? "f32"|"f16"|"bf16" # Of the activations that are kept for the backward pass. Default: f32
---@field reuse? boolean # False gives each tensor memory of its own, for checking the planner. Default: true
---@field loss? any # a name, `ml.loss.NAME { ... }` or a function; a list has one for each output, or `false`
---@field loss_weights? any # a factor for each output's loss
---@field optimizer? any # from `ml.optim`; without one, the model only infers
---@field train? any # a Lua pattern, or a list of them, for the names of the weights that this model updates
---@field context? any

---takes a model's options, with `batch = 1` and `context = 512` by default
---@param options? moonlet.options.lm.compile
---@return any
---@return any ...
function LanguageModel:compile(options, ...) end

---@class moonlet.options.lm.dataset
---@field context? any
---@field template? any

---`lm:dataset(path [, { context, template }])` reads JSON Lines, a JSON array or plain text. `fit`, `evaluate` and `merge` also take the path itself.
---@param path? any
---@param options? moonlet.options.lm.dataset
---@return any
---@return any ...
function LanguageModel:dataset(path, options, ...) end

---@class moonlet.options.lm.decode
---@field special? any

---the text
---@param ids? any
---@param options? moonlet.options.lm.decode
---@return any
---@return any ...
function LanguageModel:decode(ids, options, ...) end

---In a conversation, every assistant turn and its end token carry loss. `context` is that of `compile`, or else 512. `lm:describe(data)` gives the counts of samples and tokens, and of those cut or dropped, which `fit` prints. `lm:describe(data, i)` gives one sample as text, with the trained parts «marked».
---@param data? any
---@return any
---@return any ...
function LanguageModel:describe(data, ...) end

---@class moonlet.options.lm.encode
---@field special? any

---ids, with nothing added; with `special = false`, special tokens' spellings stay text
---@param text? any
---@param options? moonlet.options.lm.encode
---@return any
---@return any ...
function LanguageModel:encode(text, options, ...) end

---@class moonlet.options.lm.evaluate
---@field top_k? integer # Also give the share of labels that are among this many best classes.
---@field confusion? boolean # Also give the confusion matrix. Default: false
---@field metrics? boolean # False gives the loss alone, so that large outputs need never exist whole. Default: true

---`loss` and `perplexity`, over the tokens that carry loss; it needs no `compile`
---@param data? any
---@return any
---@return any ...
function LanguageModel:evaluate(data, ...) end

---@class moonlet.options.lm.fit
---@field shuffle? boolean # Take the samples in a new order each epoch; off for a model with stateful layers. Default: true
---@field drop_last? boolean # Leave out an epoch's last batch if it is smaller than the others. Default: false
---@field epochs? any # 1, true and false by default
---@field quiet? any # 1, true and false by default
---@field validation? any # a data set, evaluated after each epoch
---@field on_step? any # gets `epoch`, `step`, `loss`, `mean_loss`, `batch`, `batches` and `samples`
---@field on_epoch? any # gets the epoch's entry in the history; either callback may return `"stop"`
---@field monitor? any # `"val_loss"` (the default with `validation`), `"val_accuracy"`, `"val_mean_error"` or `"loss"`
---@field patience? any # stops after that many epochs in which `monitor` did not improve by more than `min_delta`
---@field min_delta? any # stops after that many epochs in which `monitor` did not improve by more than `min_delta`
---@field keep_best? any # ends with the weights of the best epoch; a copy of the trained ones counts in the budget meanwhile
---@field checkpoint? any # a folder to save to and resume from, after each epoch and every so many steps
---@field checkpoint_every? any # a folder to save to and resume from, after each epoch and every so many steps

---takes a model's options: `epochs`, `validation`, `checkpoint`, `keep_best`…
---@param data? any
---@param options? moonlet.options.lm.fit
---@return any
---@return any ...
function LanguageModel:fit(data, options, ...) end

---@return any
---@return any ...
function LanguageModel:flush(...) end

---@class moonlet.options.lm.generate
---@field max_tokens? any # 256; it also ends where the model's context does
---@field temperature? any # 0, which takes the best token; 1 if `top_k` or `top_p` is given. `ml.seed` decides the draws
---@field top_k? any # sample only among the best tokens
---@field top_p? any # sample only among the best tokens
---@field stop? any # a string, or a list of strings and ids, besides the model's end tokens; `false` ignores those too
---@field on_token? any # gets each piece of text, in whole characters, or each id; it may return `"stop"`
---@field template? any # in place of the model's chat template: Jinja text, or `function(messages, generate)` that gives the text

---text for a string or a list of messages, and ids for a list of ids
---@param prompt? any
---@param options? moonlet.options.lm.generate
---@return any
---@return any ...
function LanguageModel:generate(prompt, options, ...) end

---as for a model
---@return any
---@return any ...
function LanguageModel:gradients(...) end

---@return any
---@return any ...
function LanguageModel:keep_decoder(...) end

---@class moonlet.options.lm.load_adapter
---@field any_base? any

---either form, in place of any adapter; `compile` afterwards to train it further
---@param path? any
---@param options? moonlet.options.lm.load_adapter
---@return any
---@return any ...
function LanguageModel:load_adapter(path, options, ...) end

---a T×V tensor; it takes text too
---@param ids? any
---@return any
---@return any ...
function LanguageModel:logits(ids, ...) end

---@class moonlet.options.lm.lora
---@field rank? any
---@field alpha? any
---@field targets? any

---adds an adapter; by default of rank 8 and alpha twice that, on `"all"` linear layers of the blocks. A target is the end of a layer's name, as in `{ "q_proj", "v_proj" }`; one that matches nothing is an error
---@param options? moonlet.options.lm.lora
---@return any
---@return any ...
function LanguageModel:lora(options, ...) end

---@return any
---@return any ...
function LanguageModel:make_room(...) end

---@class moonlet.options.lm.merge
---@field type? any
---@field data? any
---@field quiet? any

---writes a GGUF model with the adapter added in; prints and gives the loss `before` and `after`
---@param path? any
---@param options? moonlet.options.lm.merge
---@return any
---@return any ...
function LanguageModel:merge(path, options, ...) end

---the ordinary model from ids to logits; call `lm:changed()` after setting its weights
---@return any
---@return any ...
function LanguageModel:model(...) end

---@return any
---@return any ...
function LanguageModel:need_tokenizer(...) end

---@return any
---@return any ...
function LanguageModel:optimizer(...) end

---@class moonlet.options.lm.perplexity
---@field context? any
---@field skip? any

---over windows of `context` tokens (512), whose first `skip` predictions do not count; it takes ids too
---@param text? any
---@param options? moonlet.options.lm.perplexity
---@return any
---@return any ...
function LanguageModel:perplexity(text, options, ...) end

---@return any
---@return any ...
function LanguageModel:plan(...) end

---@return any
---@return any ...
function LanguageModel:profile(...) end

---llama.cpp's form if `path` ends in `.gguf`, else PEFT's folder
---@param path? any
---@return any
---@return any ...
function LanguageModel:save_adapter(path, ...) end

---one update from N×T ids and their next ids, with -100 where there is no loss
---@param x? any
---@param y? any
---@return any
---@return any ...
function LanguageModel:step(x, y, ...) end

---@return any
---@return any ...
function LanguageModel:summary(...) end

---@class moonlet.Loss
local Loss = {}

---@return any
---@return any ...
function Loss:close(...) end

---The magnitude of x.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.abs(x, ...) end

---Averages N x C x H x W images to a given size.
---@param x? any
---@param size? any # The result's height and width, or one number for both.
---@return moonlet.Tensor
---@return any ...
function ml.adaptive_avg_pool2d(x, size, ...) end

---The sum of two or more inputs.
---@param list? any
---@return moonlet.Tensor
---@return any ...
function ml.add(list, ...) end

---The ids from 0 up to but not including a size.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.arange(x, ...) end

---The id, from 0, of the first largest element.
---@param x? any
---@param axis? any # One axis; by default, x is taken as flat.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function ml.argmax(x, axis, keep, ...) end

---The id, from 0, of the first smallest element.
---@param x? any
---@param axis? any # One axis; by default, x is taken as flat.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function ml.argmin(x, axis, keep, ...) end

---Scaled dot-product attention of a query, a key and a value, each N x T x F. A fourth input gives each sample's number of keys, or broadcasts to N x heads x queries x keys: floats are added to the scores, and integers hide a key where they are 0.
---@param x1? any
---@param x2? any
---@param x3? any
---@param x4? any
---@param heads? any # How many heads the queries have.
---@param kv_heads? any # How many the keys and values have, if fewer: each then serves a group of heads.
---@param scale? any # The scores' factor; by default, 1 over the root of a head's width.
---@param causal? any # Query i sees only keys 1 to i.
---@param dropout? any # The share of the attention weights that training drops.
---@return moonlet.Tensor
---@return any ...
function ml.attention(x1, x2, x3, x4, heads, kv_heads, scale, causal, dropout, ...) end

---The mean of each window of steps of N x T x F sequences.
---@param x? any
---@param size? any # The window: a number, or one for each axis.
---@param stride? any # The step from one window to the next; by default, `size`.
---@param padding? any # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up.
---@param ceil_mode? any # Keeps a last window that overhangs the input.
---@param count_include_pad? any # Counts padding as zeros in the average.
---@return moonlet.Tensor
---@return any ...
function ml.avg_pool1d(x, size, stride, padding, ceil_mode, count_include_pad, ...) end

---The mean of each window of N x C x H x W images.
---@param x? any
---@param size? any # The window: a number, or one for each axis.
---@param stride? any # The step from one window to the next; by default, `size`.
---@param padding? any # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up.
---@param ceil_mode? any # Keeps a last window that overhangs the input.
---@param count_include_pad? any # Counts padding as zeros in the average.
---@return moonlet.Tensor
---@return any ...
function ml.avg_pool2d(x, size, stride, padding, ceil_mode, count_include_pad, ...) end

---The same as `to`.
---@param x? any
---@param dtype? any # Of the result.
---@param scheme? any # What shares a scale in int4 and int8: by default a channel, which is a row.
---@param group? any # The values in a group, 32 by default.
---@return moonlet.Tensor
---@return any ...
function ml.cast(x, dtype, scheme, group, ...) end

---x, rounded up.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.ceil(x, ...) end

---x, limited to the range from min to max.
---@param x? any
---@param min? any # The lowest result.
---@param max? any # The highest result.
---@return moonlet.Tensor
---@return any ...
function ml.clamp(x, min, max, ...) end

---monotonic seconds
---@return any
---@return any ...
function ml.clock(...) end

---Joins its inputs along an axis.
---@param list? any
---@param axis? any # The axis to join along.
---@return moonlet.Tensor
---@return any ...
function ml.concat(list, axis, ...) end

---Convolves N x C x H x W images with a filters x C / groups x height x width weight, and adds any bias.
---@param x1? any
---@param x2? any
---@param x3? any
---@param stride? any # The step from one window to the next: a number, or one for each axis.
---@param padding? any # Zeros around the input: a number, one for each axis, or two for each (top, bottom, left, right). 'same' keeps the size, but for the stride; conv1d's 'causal' pads the start alone.
---@param dilation? any # The step between the kernel's elements: a number, or one for each axis.
---@param groups? any # Splits the channels and filters into this many separate convolutions.
---@return moonlet.Tensor
---@return any ...
function ml.conv2d(x1, x2, x3, stride, padding, dilation, groups, ...) end

---The cosine of x radians.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.cos(x, ...) end

---Softmax cross-entropy of logits, with classes on the last axis, against ids or probabilities. Takes class weights too.
---@param x1? any
---@param x2? any
---@param x3? any
---@param label_smoothing? any # The share of each label that is spread evenly over all classes.
---@param ignore? any # An id that counts for nothing, such as padding.
---@param probabilities? any # The output holds probabilities. Straight after a softmax, the loss still reads the logits.
---@return moonlet.Tensor
---@return any ...
function ml.cross_entropy(x1, x2, x3, label_smoothing, ignore, probabilities, ...) end

---Each element plus those before it.
---@param x? any
---@param axis? any # The axis to work along.
---@return moonlet.Tensor
---@return any ...
function ml.cumsum(x, axis, ...) end

---The same values, through which no gradient passes.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.detach(x, ...) end

---x / y, as floats.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.div(x1, x2, ...) end

---x where it is positive, else alpha * (exp(x) - 1).
---@param x? any
---@param alpha? any # Minus the lowest result.
---@return moonlet.Tensor
---@return any ...
function ml.elu(x, alpha, ...) end

---1 where x equals y, else 0, as u8.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.eq(x1, x2, ...) end

---The error function.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.erf(x, ...) end

---e to the power x.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.exp(x, ...) end

---Repeats along new leading axes and axes of size 1.
---@param x1? any
---@param x2? any
---@param x3? any
---@param x4? any
---@param x5? any
---@param x6? any
---@param x7? any
---@param x8? any
---@param x9? any
---@param shape? any # The sizes; -1 keeps one. Any may be the size of an open axis.
---@return moonlet.Tensor
---@return any ...
function ml.expand(x1, x2, x3, x4, x5, x6, x7, x8, x9, shape, ...) end

---One expert of a mixture, for inference. It takes a running sum and an input (N x T x F), the ids and shares of the chosen experts (N x T x K), and gate, up and down weights: its own, or stacks of all experts'. It reads them only if it was chosen.
---@param x1? any
---@param x2? any
---@param x3? any
---@param x4? any
---@param x5? any
---@param x6? any
---@param x7? any
---@param id? any # The expert's id.
---@return moonlet.Tensor
---@return any ...
function ml.expert(x1, x2, x3, x4, x5, x6, x7, id, ...) end

---Merges neighbouring axes.
---@param x? any
---@param first? any # The first axis to merge.
---@param last? any # The last.
---@return moonlet.Tensor
---@return any ...
function ml.flatten(x, first, last, ...) end

---Reverses an axis.
---@param x? any
---@param axis? any # The axis to reverse.
---@return moonlet.Tensor
---@return any ...
function ml.flip(x, axis, ...) end

---x, rounded down.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.floor(x, ...) end

---x / y, rounded down.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.floor_div(x1, x2, ...) end

---the inverse of `t:tobytes()`
---@param string? any
---@param dtype? any
---@param shape? any
---@return moonlet.Tensor
---@return any ...
function ml.frombytes(string, dtype, shape, ...) end

---filled with one value
---@param shape? any
---@param value? any
---@param dtype? any
---@return moonlet.Tensor
---@return any ...
function ml.full(shape, value, dtype, ...) end

---For each id in the second input, the element with that id along an axis and the same place on the others.
---@param x1? any
---@param x2? any
---@param axis? any # The axis that the ids point along.
---@return moonlet.Tensor
---@return any ...
function ml.gather(x1, x2, axis, ...) end

---1 where x >= y, else 0, as u8.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.ge(x1, x2, ...) end

---x times the normal distribution function of x.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.gelu(x, ...) end

---Each feature's mean: N x T x F gives N x F. Takes lengths as a second input.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.global_avg_pool1d(x1, x2, ...) end

---Each channel's mean: N x C x H x W gives N x C.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.global_avg_pool2d(x, ...) end

---Each feature's largest value: N x T x F gives N x F. Takes lengths as a second input.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.global_max_pool1d(x1, x2, ...) end

---Each channel's largest value: N x C x H x W gives N x C.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.global_max_pool2d(x, ...) end

---1 where x > y, else 0, as u8.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.gt(x1, x2, ...) end

---relu6(x + 3) / 6.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.hardsigmoid(x, ...) end

---x * relu6(x + 3) / 6.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.hardswish(x, ...) end

---Half the squared error where it is small, and linear beyond.
---@param x1? any
---@param x2? any
---@param delta? any # The error at which the loss turns from squared to linear.
---@return moonlet.Tensor
---@return any ...
function ml.huber(x1, x2, delta, ...) end

---@class moonlet.options.image
---@field range? any
---@field columns? any
---@field scale? any

---from H×W, C×H×W or a batch, which is tiled in `columns`, with 1, 3 or 4 channels. `range` is `{ black, white }`: by default 0 to 1 (255 for `u8`), or the least and the greatest value if any is outside that. `scale` repeats pixels
---@param t? any
---@param options? moonlet.options.image
---@return any
---@return any ...
function ml.image(t, options, ...) end

---`version`, `isa`, `blas`, `threads`, `rank`, `ranks`
---@return any
---@return any ...
function ml.info(...) end

---`ml.input(shape [, dtype])` starts any other graph with a symbol, which has the operators and functions of a tensor. Calling a layer or a model on symbols adds to the graph: several inputs go as arguments or in a list, and several outputs come back as several values. Weights belong to layers, so a layer that is used twice, or in two models, shares them. A model's `name` goes before its weights' names inside another model.
---@param shape? any
---@param dtype? any
---@return moonlet.Tensor
---@return any ...
function ml.input(shape, dtype, ...) end

---1 where x is NaN, else 0, as u8.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.isnan(x, ...) end

---KL divergence of log-probabilities from the label's probabilities, summed over each sample and averaged over the batch.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.kl_divergence(x1, x2, ...) end

---The mean absolute error.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.l1(x1, x2, ...) end

---1 where x <= y, else 0, as u8.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.le(x1, x2, ...) end

---x where it is positive, else slope * x.
---@param x? any
---@param slope? any # Below zero.
---@return moonlet.Tensor
---@return any ...
function ml.leaky_relu(x, slope, ...) end

---x times the transpose of an outputs x inputs weight, plus any bias.
---@param x1? any
---@param x2? any
---@param x3? any
---@return moonlet.Tensor
---@return any ...
function ml.linear(x1, x2, x3, ...) end

---the graph, weights, compile settings and optimizer state; options replace compile settings
---@param folder? any
---@param options? any
---@return moonlet.Model
---@return any ...
function ml.load(folder, options, ...) end

---The natural logarithm.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.log(x, ...) end

---log(1 + x), accurate for small x.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.log1p(x, ...) end

---log(sigmoid(x)), without underflow.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.log_sigmoid(x, ...) end

---log(softmax(x)), without underflow.
---@param x? any
---@param axis? any # The axis to work along.
---@return moonlet.Tensor
---@return any ...
function ml.log_softmax(x, axis, ...) end

---log(sum(exp(x))), without overflow.
---@param x? any
---@param axis? any # The axis to work along.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function ml.logsumexp(x, axis, keep, ...) end

---For each id in the second input, that entry of the first axis.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.lookup(x1, x2, ...) end

---1 where x < y, else 0, as u8.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.lt(x1, x2, ...) end

---The matrix product over the last two axes; the others broadcast.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.matmul(x1, x2, ...) end

---The largest element; ties share the gradient.
---@param x? any
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function ml.max(x, axis, keep, ...) end

---The largest value in each window of steps of N x T x F sequences.
---@param x? any
---@param size? any # The window: a number, or one for each axis.
---@param stride? any # The step from one window to the next; by default, `size`.
---@param padding? any # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up.
---@param ceil_mode? any # Keeps a last window that overhangs the input.
---@return moonlet.Tensor
---@return any ...
function ml.max_pool1d(x, size, stride, padding, ceil_mode, ...) end

---The largest value in each window of N x C x H x W images.
---@param x? any
---@param size? any # The window: a number, or one for each axis.
---@param stride? any # The step from one window to the next; by default, `size`.
---@param padding? any # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up.
---@param ceil_mode? any # Keeps a last window that overhangs the input.
---@return moonlet.Tensor
---@return any ...
function ml.max_pool2d(x, size, stride, padding, ceil_mode, ...) end

---The larger of x and y.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.maximum(x1, x2, ...) end

---The mean; integers give f32.
---@param x? any
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function ml.mean(x, axis, keep, ...) end

---The smallest element; ties share the gradient.
---@param x? any
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function ml.min(x, axis, keep, ...) end

---The smaller of x and y.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.minimum(x1, x2, ...) end

---x * tanh(softplus(x)).
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.mish(x, ...) end

---The remainder of x / y, with the sign of y.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.mod(x1, x2, ...) end

---@class moonlet.options.model
---@field input? any
---@field dtype? any
---@field name? any

---`ml.model { input, dtype, name }` makes a sequential model from an input shape, without the batch, and a list of layers, models or functions. With `inputs` and `outputs` it takes any graph. The input's `dtype` is `f32`, or `i32` if the first layer is an embedding.
---@param options? moonlet.options.model
---@return moonlet.Model
---@return any ...
function ml.model(options, ...) end

---The mean squared error.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.mse(x1, x2, ...) end

---The product of two or more inputs.
---@param list? any
---@return moonlet.Tensor
---@return any ...
function ml.mul(list, ...) end

---1 where x differs from y, else 0, as u8.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.ne(x1, x2, ...) end

----x.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.neg(x, ...) end

---The p-norm of the elements.
---@param x? any
---@param p? any # The order; math.huge gives the largest magnitude.
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function ml.norm(x, p, axis, keep, ...) end

---For each id, a row of zeros with a 1 at that id.
---@param x? any
---@param classes? any # The size of the new axis.
---@return moonlet.Tensor
---@return any ...
function ml.one_hot(x, classes, ...) end

---filled with one value
---@return moonlet.Tensor
---@return any ...
function ml.ones(...) end

---Lengthens an axis with a constant.
---@param x? any
---@param axis? any # The axis to lengthen.
---@param before? any # Entries added at the start.
---@param after? any # Entries added at the end.
---@param fill? any # Their value.
---@return moonlet.Tensor
---@return any ...
function ml.pad(x, axis, before, after, fill, ...) end

---Reorders the axes.
---@param x? any
---@param axes? any # For each axis of the result, the axis that it comes from.
---@return moonlet.Tensor
---@return any ...
function ml.permute(x, axes, ...) end

---@class moonlet.options.plot
---@field title? any # goes above it
---@field metric? any # what to draw from a history, with its `val_` twin: `"loss"` by default, or `"accuracy"`, `"lr"`...
---@field x? any # a list or a vector for the lower axis, in place of 1, 2, 3...
---@field log? any # true for a logarithmic upright axis
---@field width? any # in characters
---@field height? any # in characters

---lines from a history, a list of numbers, a vector, the rows of a matrix, or a table of up to six named lists; what is not finite leaves a gap
---@param source? any
---@param options? moonlet.options.plot
---@return any
---@return any ...
function ml.plot(source, options, ...) end

---x to the power y.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.pow(x1, x2, ...) end

---`int4` or `int8` from whole numbers; a single scale means the scheme `"tensor"`
---@param values? any
---@param scales? any
---@param dtype? any
---@param options? any
---@return moonlet.Tensor
---@return any ...
function ml.quantized(values, scales, dtype, options, ...) end

---uniform from 0 to 1; standard normal
---@param shape? any
---@return moonlet.Tensor
---@return any ...
function ml.rand(shape, ...) end

---ids from 0 to n-1, as `i64`
---@param n? any
---@param shape? any
---@param dtype? any
---@return moonlet.Tensor
---@return any ...
function ml.randint(n, shape, dtype, ...) end

---uniform from 0 to 1; standard normal
---@param shape? any
---@return moonlet.Tensor
---@return any ...
function ml.randn(shape, ...) end

---name → tensor, as safetensors or GGUF
---@param path? any
---@return any
---@return any ...
function ml.read(path, ...) end

---1 / x.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.reciprocal(x, ...) end

---max(x, 0).
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.relu(x, ...) end

---x, limited to the range from 0 to 6.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.relu6(x, ...) end

---The same elements, in order, in another shape.
---@param x1? any
---@param x2? any
---@param x3? any
---@param x4? any
---@param x5? any
---@param x6? any
---@param x7? any
---@param x8? any
---@param x9? any
---@param shape? any # The sizes. One may be -1, and any may be the size of an open axis.
---@return moonlet.Tensor
---@return any ...
function ml.reshape(x1, x2, x3, x4, x5, x6, x7, x8, x9, shape, ...) end

---Turns pairs of features of N x T x F queries or keys by angles that grow with the step.
---@param x? any
---@param heads? any # How many heads the features are split into.
---@param base? any # Pair k of a head of size D turns by t / base^(2k / D) at step t.
---@param interleaved? any # Pairs neighbouring features. By default a head's two halves are paired, as in Llama.
---@return moonlet.Tensor
---@return any ...
function ml.rotary_embedding(x, heads, base, interleaved, ...) end

---Like `rotary_embedding`, with the turns as a second input, which gets no gradient: T x a head's size, with each pair's cosine and sine in the pair's own places.
---@param x1? any
---@param x2? any
---@param interleaved? any # Pairs neighbouring features. By default a head's two halves are paired, as in Llama.
---@return moonlet.Tensor
---@return any ...
function ml.rotate(x1, x2, interleaved, ...) end

---The nearest integer; ties go to the even one.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.round(x, ...) end

---1 / sqrt(x).
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.rsqrt(x, ...) end

---seeds random tensors, and the weights, dropout and shuffling of what is made next; unseeded runs differ
---@param n? any
---@return any
---@return any ...
function ml.seed(n, ...) end

---One entry of an axis, without that axis.
---@param x? any
---@param axis? any # The axis to drop.
---@param position? any # The entry to keep.
---@return moonlet.Tensor
---@return any ...
function ml.select(x, axis, position, ...) end

---ELU with the constants that keep mean and variance.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.selu(x, ...) end

---1 / (1 + exp(-x)).
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.sigmoid(x, ...) end

---Binary cross-entropy of each logit against a label from 0 to 1. Takes class weights too.
---@param x1? any
---@param x2? any
---@param x3? any
---@param pos_weight? any # The weight of a label of 1 against a label of 0.
---@param probabilities? any # The output holds probabilities. Straight after a sigmoid, the loss still reads the logits.
---@return moonlet.Tensor
---@return any ...
function ml.sigmoid_cross_entropy(x1, x2, x3, pos_weight, probabilities, ...) end

---x * sigmoid(1.702 x).
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.sigmoid_gelu(x, ...) end

----1, 0 or 1, by the sign of x.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.sign(x, ...) end

---x * sigmoid(x).
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.silu(x, ...) end

---The sine of x radians.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.sin(x, ...) end

---The size of an axis; a symbol if the axis is open.
---@param x? any
---@param axis? any # The axis to measure.
---@return moonlet.Tensor
---@return any ...
function ml.size(x, axis, ...) end

---A range of positions along an axis.
---@param x1? any
---@param x2? any
---@param x3? any
---@param axis? any # The axis to cut.
---@param first? any # The first position kept. It may be a symbol made from sizes.
---@param last? any # The last position kept; likewise.
---@return moonlet.Tensor
---@return any ...
function ml.slice(x1, x2, x3, axis, first, last, ...) end

---exp(x), scaled to sum to 1.
---@param x? any
---@param axis? any # The axis to work along.
---@return moonlet.Tensor
---@return any ...
function ml.softmax(x, axis, ...) end

---log(1 + exp(x)).
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.softplus(x, ...) end

---Cuts an axis into parts, and gives each.
---@param x? any
---@param axis? any # The axis to cut.
---@param parts? any # How many equal parts to make.
---@param sizes? any # Or the size of each part.
---@return moonlet.Tensor
---@return any ...
function ml.split(x, axis, parts, sizes, ...) end

---The square root.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.sqrt(x, ...) end

---x * x.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.square(x, ...) end

---Drops an axis of size 1.
---@param x? any
---@param axis? any # The axis to drop.
---@return moonlet.Tensor
---@return any ...
function ml.squeeze(x, axis, ...) end

---Joins inputs of one shape along a new axis.
---@param list? any
---@param axis? any # Its place in the result.
---@return moonlet.Tensor
---@return any ...
function ml.stack(list, axis, ...) end

---The standard deviation.
---@param x? any
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@param correction? any # Taken off the number of elements before dividing by it.
---@return moonlet.Tensor
---@return any ...
function ml.std(x, axis, keep, correction, ...) end

---x - y.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.sub(x1, x2, ...) end

---The sum; integers give i64.
---@param x? any
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function ml.sum(x, axis, keep, ...) end

---silu(x) * y.
---@param x1? any
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function ml.swiglu(x1, x2, ...) end

---The same as `silu`.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.swish(x, ...) end

---The tangent of x radians.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.tan(x, ...) end

---The hyperbolic tangent.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.tanh(x, ...) end

---GELU, approximated with tanh.
---@param x? any
---@return moonlet.Tensor
---@return any ...
function ml.tanh_gelu(x, ...) end

---from a number or nested lists; `f32` whatever the numbers; a value that does not fit is an error
---@param list? any
---@param dtype? any
---@return moonlet.Tensor
---@return any ...
function ml.tensor(list, dtype, ...) end

---sets and gives the number of threads
---@param n? any
---@return any
---@return any ...
function ml.threads(n, ...) end

---Converts x; integer dtypes truncate and saturate.
---@param x? any
---@param dtype? any # Of the result.
---@param scheme? any # What shares a scale in int4 and int8: by default a channel, which is a row.
---@param group? any # The values in a group, 32 by default.
---@return moonlet.Tensor
---@return any ...
function ml.to(x, dtype, scheme, group, ...) end

---The k largest elements in order, and their ids from 0.
---@param x? any
---@param k? any # How many to pick.
---@param axis? any # The axis to work along.
---@param largest? any # If false, picks the smallest.
---@return moonlet.Tensor
---@return any ...
function ml.topk(x, k, axis, largest, ...) end

---Swaps two axes.
---@param x? any
---@param a? any # One axis.
---@param b? any # The other.
---@return moonlet.Tensor
---@return any ...
function ml.transpose(x, a, b, ...) end

---like `type`, with `"tensor"`, `"symbol"`, `"layer"`, `"model"`, `"data set"`...
---@param value? any
---@return any
---@return any ...
function ml.type(value, ...) end

---Inserts an axis of size 1.
---@param x? any
---@param axis? any # Its place in the result.
---@return moonlet.Tensor
---@return any ...
function ml.unsqueeze(x, axis, ...) end

---Enlarges N x C x H x W images.
---@param x? any
---@param scale? any # A whole factor, or one for each axis.
---@param mode? any # Bilinear treats pixels as areas, as PyTorch's align_corners=False does.
---@return moonlet.Tensor
---@return any ...
function ml.upsample2d(x, scale, mode, ...) end

---The variance.
---@param x? any
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@param correction? any # Taken off the number of elements before dividing by it.
---@return moonlet.Tensor
---@return any ...
function ml.var(x, axis, keep, correction, ...) end

---The second input where the first is not 0, else the third.
---@param x1? any
---@param x2? any
---@param x3? any
---@return moonlet.Tensor
---@return any ...
function ml.where(x1, x2, x3, ...) end

---name → tensor, as safetensors or GGUF
---@param path? any
---@param tensors? any
---@return any
---@return any ...
function ml.write(path, tensors, ...) end

---filled with one value
---@param shape? any
---@param dtype? any
---@return moonlet.Tensor
---@return any ...
function ml.zeros(shape, dtype, ...) end

ml.data = {}

---@class moonlet.options.data.audio
---@field seconds? number # Shorter clips are padded with silence. Longer ones are cut, if this is given. Default: 1
---@field rate? integer # Clips are resampled to this. Default: 16000
---@field mels? integer # The bands of a frame. Default: 40
---@field window? number # The length of a frame, in seconds. Default: 0.025
---@field hop? number # The seconds from one frame to the next. Default: 0.01
---@field memory? integer|string # Samples that take more than this go to a scratch file, and stream from there. Default: 256MiB

---a folder of WAV, FLAC, Ogg or AIFF files, as log-mel frames
---@param path? any
---@return moonlet.Data
---@return any ...
function ml.data.audio(path, ...) end

---@class moonlet.options.data.csv
---@field label? string # The column to learn.
---@field regression? boolean # The label is a quantity, even if its values could be ids. Default: false
---@field empty? "error"|"skip"|"mean"|"zero" # For an empty cell: refuse the file, leave the row out, or fill the cell. Default: error
---@field header? boolean # A row names the columns; else they are named 1, 2 and so on. Default: true
---@field separator? string # By default a comma, semicolon, tab or bar, whichever fits.
---@field decimal? "auto"|"."|"," # The decimal mark. Default: auto
---@field encoding? string # If it is not UTF-8 or UTF-16.
---@field memory? integer|string # Samples that take more than this go to a scratch file, and stream from there. Default: 256MiB
---@field categorical? any
---@field ignore? any

---a table: CSV or TSV
---@param path? any
---@param options? moonlet.options.data.csv
---@return moonlet.Data
---@return any ...
function ml.data.csv(path, options, ...) end

---what a function gives
---@param fn? any
---@param count? any
---@return moonlet.Data
---@return any ...
function ml.data.generator(fn, count, ...) end

---@class moonlet.options.data.images
---@field size integer|table # The side of a square, or the height and the width.
---@field channels? integer # 3 for red, green and blue, or 1 for grey. Default: 3
---@field resize? "stretch"|"crop" # Stretch the whole image, or keep its proportions and take the middle. Default: stretch
---@field memory? integer|string # Samples that take more than this go to a scratch file, and stream from there. Default: 256MiB

---a folder of PNG, JPEG or BMP files
---@param path? any
---@param options? moonlet.options.data.images
---@return moonlet.Data
---@return any ...
function ml.data.images(path, options, ...) end

---the training and test sets from IDX files, gzipped or not; pixels become 0 to 1
---@param folder? any
---@return moonlet.Data
---@return any ...
function ml.data.mnist(folder, ...) end

---NumPy arrays whose first axis numbers the samples
---@param x_path? any
---@param y_path? any
---@return moonlet.Data
---@return any ...
function ml.data.npy(x_path, y_path, ...) end

---@class moonlet.options.data.raw
---@field input integer|table # A sample's shape.
---@field label? integer|table # The shape of the label that follows it.
---@field classes? integer # The label is one float that holds an id below this.
---@field memory? integer|string # A larger file streams. Default: 256MiB

---records of float32
---@param path? any
---@param options? moonlet.options.data.raw
---@return moonlet.Data
---@return any ...
function ml.data.raw(path, options, ...) end

---@class moonlet.options.data.tensors
---@field weights? any

---shares the tensors, whose first axis numbers the samples
---@param x? any
---@param y? any
---@param options? moonlet.options.data.tensors
---@return moonlet.Data
---@return any ...
function ml.data.tensors(x, y, options, ...) end

ml.lm = {}

---@class moonlet.options.lm.load
---@field memory? any
---@field swap? any

---`ml.lm.load(path [, { memory, swap }])` takes a GGUF file, or a Hugging Face folder with safetensors, whole or in shards. Weights keep the type that they have in the file, and are frozen. The budget holds for generating, scoring and training alike. Generating needs room for the output layer, and for the keys and values of the prompt and `max_tokens`; `logits` needs it for its result, and so does `compile` without an optimizer, which generating does not need. A GGUF file that Moonlet wrote is read through once, to verify its checksum.
---@param path? any
---@param options? moonlet.options.lm.load
---@return moonlet.LanguageModel
---@return any ...
function ml.lm.load(path, options, ...) end

ml.loss = {}

---@class moonlet.options.loss.cross_entropy
---@field label_smoothing? number # The share of each label that is spread evenly over all classes.
---@field ignore? integer # An id that counts for nothing, such as padding. Default: -100
---@field probabilities? boolean # The output holds probabilities. Straight after a softmax, the loss still reads the logits.

---Softmax cross-entropy of logits, with classes on the last axis, against ids or probabilities. Takes class weights too.
---@param options? moonlet.options.loss.cross_entropy|number|string
---@return moonlet.Loss
---@return any ...
function ml.loss.cross_entropy(options, ...) end

---@class moonlet.options.loss.huber
---@field delta? number # The error at which the loss turns from squared to linear. Default: 1

---Half the squared error where it is small, and linear beyond.
---@param options? moonlet.options.loss.huber|number|string
---@return moonlet.Loss
---@return any ...
function ml.loss.huber(options, ...) end

---KL divergence of log-probabilities from the label's probabilities, summed over each sample and averaged over the batch.
---@param options? any
---@return moonlet.Loss
---@return any ...
function ml.loss.kl_divergence(options, ...) end

---The mean absolute error.
---@param options? any
---@return moonlet.Loss
---@return any ...
function ml.loss.l1(options, ...) end

---The mean squared error.
---@param options? any
---@return moonlet.Loss
---@return any ...
function ml.loss.mse(options, ...) end

---@class moonlet.options.loss.sigmoid_cross_entropy
---@field pos_weight? number # The weight of a label of 1 against a label of 0. Default: 1
---@field probabilities? boolean # The output holds probabilities. Straight after a sigmoid, the loss still reads the logits.

---Binary cross-entropy of each logit against a label from 0 to 1. Takes class weights too.
---@param options? moonlet.options.loss.sigmoid_cross_entropy|number|string
---@return moonlet.Loss
---@return any ...
function ml.loss.sigmoid_cross_entropy(options, ...) end

ml.nntrainer = {}

---the INI file's training, validation and test sets, each perhaps nil; or else the `.dat` file at `path`
---@param model? any
---@param path? any
---@return any
---@return any ...
function ml.nntrainer.data(model, path, ...) end

---@class moonlet.options.nntrainer.load
---@field resume? any
---@field batch? any
---@field memory? any
---@field swap? any

---a compiled model. Any option of `compile` replaces the file's. With `resume`, whose default is `continue_train`, the optimizer and the count of epochs go on from `bin`
---@param ini? any
---@param bin? any
---@param options? moonlet.options.nntrainer.load
---@return moonlet.Model
---@return any ...
function ml.nntrainer.load(ini, bin, options, ...) end

---@class moonlet.options.nntrainer.save_data
---@field classes? any

---writes any data set as a `.dat` file. Labels that are ids become one-hot, over `classes` or the data set's own
---@param data? any
---@param path? any
---@param options? moonlet.options.nntrainer.save_data
---@return any
---@return any ...
function ml.nntrainer.save_data(data, path, options, ...) end

---writes the description as it was loaded, with backbones spliced in and `bin` as its `save_path`
---@param model? any
---@param path? any
---@param bin? any
---@return any
---@return any ...
function ml.nntrainer.save_ini(model, path, bin, ...) end

---@class moonlet.options.nntrainer.save_weights
---@field optimizer? any

---writes a `.bin` file; `optimizer = true` adds Adam's state
---@param model? any
---@param path? any
---@param options? moonlet.options.nntrainer.save_weights
---@return any
---@return any ...
function ml.nntrainer.save_weights(model, path, options, ...) end

---`epochs`, `finished_epochs`, `batch`, `continue_train`, and the paths `save_path`, `save_best_path`, `train`, `valid` and `test`. `fit` reads none of them
---@param model? any
---@return any
---@return any ...
function ml.nntrainer.settings(model, ...) end

ml.optim = {}

---@class moonlet.options.optim.adam
---@field lr? number|moonlet.Schedule|function # The learning rate, or a schedule. Default: 0.001
---@field beta1? number # Decay of the mean gradient. `betas` takes both as a list. Default: 0.9
---@field beta2? number # Decay of the mean squared gradient. Default: 0.999
---@field eps? number # Added to the denominator. Default: 1e-8
---@field eps_hat? boolean # Add `eps` before the bias correction, like the Adam paper's epsilon hat. Default: false
---@field weight_decay? number # Adds this much of each weight to its gradient (L2). Default: 0

---Adam.
---@param options? moonlet.options.optim.adam|number|string
---@return moonlet.Optimizer
---@return any ...
function ml.optim.adam(options, ...) end

---@class moonlet.options.optim.adamw
---@field lr? number|moonlet.Schedule|function # The learning rate, or a schedule. Default: 0.001
---@field beta1? number # Decay of the mean gradient. `betas` takes both as a list. Default: 0.9
---@field beta2? number # Decay of the mean squared gradient. Default: 0.999
---@field eps? number # Added to the denominator. Default: 1e-8
---@field eps_hat? boolean # Add `eps` before the bias correction, like the Adam paper's epsilon hat. Default: false
---@field weight_decay? number # Shrinks each weight by this times the rate. Default: 0.01

---Adam with decoupled weight decay.
---@param options? moonlet.options.optim.adamw|number|string
---@return moonlet.Optimizer
---@return any ...
function ml.optim.adamw(options, ...) end

---@class moonlet.options.optim.sgd
---@field lr? number|moonlet.Schedule|function # The learning rate, or a schedule. Default: 0.001
---@field momentum? number # How much of the last direction is kept. Default: 0
---@field dampening? number # How much of each gradient momentum leaves out. Default: 0
---@field nesterov? boolean # Nesterov's momentum. Default: false
---@field weight_decay? number # Adds this much of each weight to its gradient (L2). Default: 0

---Stochastic gradient descent, with optional momentum.
---@param options? moonlet.options.optim.sgd|number|string
---@return moonlet.Optimizer
---@return any ...
function ml.optim.sgd(options, ...) end

ml.planner = {}

---@class moonlet.options.planner.place
---@field seconds? any

---`ml.planner.place(buffers [, { seconds }])` is the planner's placement alone. A buffer is `{ first step, last step, size }`; it gives the arena's size and a list of offsets.
---@param buffers? any
---@param options? moonlet.options.planner.place
---@return any
---@return any ...
function ml.planner.place(buffers, options, ...) end

ml.schedule = {}

---@class moonlet.options.schedule.constant
---@field lr number|moonlet.Schedule|function # The rate.

---The same rate throughout.
---@param options? moonlet.options.schedule.constant|number|string
---@return moonlet.Schedule
---@return any ...
function ml.schedule.constant(options, ...) end

---@class moonlet.options.schedule.cosine
---@field lr number|moonlet.Schedule|function # The rate of the first update.
---@field to? number # The rate at the end. Default: 0
---@field steps integer # The number of updates that it takes.
---@field restart? boolean # Start again from `lr` at the end. Default: false

---Half a cosine from `lr` to `to`, where it stays.
---@param options? moonlet.options.schedule.cosine|number|string
---@return moonlet.Schedule
---@return any ...
function ml.schedule.cosine(options, ...) end

---@class moonlet.options.schedule.exponential
---@field lr number|moonlet.Schedule|function # The rate of the first update.
---@field factor number # Multiplies the rate over `every` updates.
---@field every? integer # Updates that one `factor` is spread over. Default: 1

---Decays by a factor, a little at each update.
---@param options? moonlet.options.schedule.exponential|number|string
---@return moonlet.Schedule
---@return any ...
function ml.schedule.exponential(options, ...) end

---@class moonlet.options.schedule.hold
---@field lr number|moonlet.Schedule|function # The rate of the first update.
---@field steps integer # The number of updates that it takes.

---Keeps `lr` for `steps` updates; a schedule then starts.
---@param options? moonlet.options.schedule.hold|number|string
---@return moonlet.Schedule
---@return any ...
function ml.schedule.hold(options, ...) end

---@class moonlet.options.schedule.linear
---@field lr number|moonlet.Schedule|function # The rate of the first update.
---@field to? number # The rate at the end. Default: 0
---@field steps integer # The number of updates that it takes.

---A straight line from `lr` to `to`, where it stays.
---@param options? moonlet.options.schedule.linear|number|string
---@return moonlet.Schedule
---@return any ...
function ml.schedule.linear(options, ...) end

---@class moonlet.options.schedule.step
---@field lr number|moonlet.Schedule|function # The rate of the first update.
---@field every? integer # Updates between drops.
---@field factor? number # Multiplies the rate at each drop. Default: 0.1
---@field milestones? integer|table # The counts of updates after which it drops, in place of `every`.

---Drops by a factor at intervals or at milestones.
---@param options? moonlet.options.schedule.step|number|string
---@return moonlet.Schedule
---@return any ...
function ml.schedule.step(options, ...) end

---@class moonlet.options.schedule.warmup
---@field steps integer # The number of updates that it takes.
---@field from? number # The rate of the first update; from 0, that update is already one step up. Default: 0
---@field lr? number|moonlet.Schedule|function # The rate to reach and keep, if no schedule follows.

---Rises in a straight line to `lr`, or to a schedule that then starts.
---@param options? moonlet.options.schedule.warmup|number|string
---@return moonlet.Schedule
---@return any ...
function ml.schedule.warmup(options, ...) end

---@class moonlet.Model
---@overload fun(...: any): moonlet.Tensor
local Model = {}

---one update from those; batch norm's statistics and recurrent states move as the last `gradients` found them
---@param gradients? any
---@return any
---@return any ...
function Model:apply(gradients, ...) end

---The first data set that trains a model gives it its schema. `save`, `ml.load` and `clone` keep it, and `model:schema()`, `model:classes()` and `model:class_name(id)` show it. Every data set that the model gets later is put in those terms, or refused by name.
---@param id? any
---@return any
---@return any ...
function Model:class_name(id, ...) end

---The first data set that trains a model gives it its schema. `save`, `ml.load` and `clone` keep it, and `model:schema()`, `model:classes()` and `model:class_name(id)` show it. Every data set that the model gets later is put in those terms, or refused by name.
---@return any
---@return any ...
function Model:classes(...) end

---@class moonlet.options.model.clone
---@field name? any

---an independent twin
---@param options? moonlet.options.model.clone
---@return moonlet.Model
---@return any ...
function Model:clone(options, ...) end

---@return any
---@return any ...
function Model:close(...) end

---@class moonlet.options.model.compile
---@field batch? integer # The most samples in a step. Default: 32
---@field max_length? integer # The largest size of an open axis; 0 sets no limit. Default: 0
---@field accumulate? integer # Steps whose gradients make one update, exactly as if they were one batch. Default: 1
---@field average_every? integer # Under mpirun, each rank trains on data of its own, and the weights are averaged after this many steps; with 0, the ranks share each batch. Default: 0
---@field clip_norm? number # Scales the gradients down to this global norm; 0 does not clip. Default: 0
---@field memory? integer|string # The most that weights, optimizer state, activations, scratch and the batch may take; 0 sets no limit.
---@field soft_labels? boolean # Plans for labels that are probabilities, shaped like the output, in place of ids. Default: false
---@field swap? string # A folder for what `memory` has no room for.
---@field precision? "f32"|"f16"|"bf16" # Of the activations that are kept for the backward pass. Default: f32
---@field reuse? boolean # False gives each tensor memory of its own, for checking the planner. Default: true
---@field loss? any # a name, `ml.loss.NAME { ... }` or a function; a list has one for each output, or `false`
---@field loss_weights? any # a factor for each output's loss
---@field optimizer? any # from `ml.optim`; without one, the model only infers
---@field train? any # a Lua pattern, or a list of them, for the names of the weights that this model updates

---chooses the loss and the optimizer, and plans the memory of a step
---@param options? moonlet.options.model.compile
---@return moonlet.Model
---@return any ...
function Model:compile(options, ...) end

---@class moonlet.options.model.confusion
---@field classes? any

---`counts[true id + 1][predicted id + 1]`, `classes` and `accuracy`; the names are the model's own unless you give a list. If it is too wide for the terminal, it prints the commonest mistakes
---@param data? any
---@param options? moonlet.options.model.confusion
---@return any
---@return any ...
function Model:confusion(data, options, ...) end

---@class moonlet.options.model.evaluate
---@field top_k? integer # Also give the share of labels that are among this many best classes.
---@field confusion? boolean # Also give the confusion matrix. Default: false
---@field metrics? boolean # False gives the loss alone, so that large outputs need never exist whole. Default: true

---`model:evaluate(data [, { top_k, confusion }])` gives `loss`, and whichever of `accuracy`, `mean_error`, `top_k` and `confusion` apply. With several outputs, `outputs[i]` has those of each.
---@param data? any
---@param options? moonlet.options.model.evaluate
---@return any
---@return any ...
function Model:evaluate(data, options, ...) end

---@class moonlet.options.model.fit
---@field shuffle? boolean # Take the samples in a new order each epoch; off for a model with stateful layers. Default: true
---@field drop_last? boolean # Leave out an epoch's last batch if it is smaller than the others. Default: false
---@field epochs? any # 1, true and false by default
---@field quiet? any # 1, true and false by default
---@field validation? any # a data set, evaluated after each epoch
---@field on_step? any # gets `epoch`, `step`, `loss`, `mean_loss`, `batch`, `batches` and `samples`
---@field on_epoch? any # gets the epoch's entry in the history; either callback may return `"stop"`
---@field monitor? any # `"val_loss"` (the default with `validation`), `"val_accuracy"`, `"val_mean_error"` or `"loss"`
---@field patience? any # stops after that many epochs in which `monitor` did not improve by more than `min_delta`
---@field min_delta? any # stops after that many epochs in which `monitor` did not improve by more than `min_delta`
---@field keep_best? any # ends with the weights of the best epoch; a copy of the trained ones counts in the budget meanwhile
---@field checkpoint? any # a folder to save to and resume from, after each epoch and every so many steps
---@field checkpoint_every? any # a folder to save to and resume from, after each epoch and every so many steps

---trains on a data set, and gives the history
---@param data? any
---@param options? moonlet.options.model.fit
---@return any
---@return any ...
function Model:fit(data, options, ...) end

---applies the gradients that `accumulate` has gathered so far; `fit` does so after each epoch
---@return any
---@return any ...
function Model:flush(...) end

---`model:forget_data()` drops the schema, to train on something else. `step` and `gradients` take tensors as they are, and record nothing. Weight files hold no schema, and a model inside another does not pass its own on.
---@return any
---@return any ...
function Model:forget_data(...) end

---for every model that shares the weights; a pattern that matches nothing is an error
---@param pattern? any
---@return moonlet.Model
---@return any ...
function Model:freeze(pattern, ...) end

---@class moonlet.options.model.gradients
---@field weights? any

---the loss and name → gradient; changes nothing
---@param x? any
---@param y? any
---@param options? moonlet.options.model.gradients
---@return any
---@return any ...
function Model:gradients(x, y, options, ...) end

---lists of its symbols
---@return any
---@return any ...
function Model:inputs(...) end

---@class moonlet.options.model.load_weights
---@field strict? any

---safetensors, matched by name and shape; loading also reads GGUF, and takes `names` and `keep_dtype`
---@param path? any
---@param options? moonlet.options.model.load_weights
---@return any
---@return any ...
function Model:load_weights(path, options, ...) end

---the state has the options, `kind`, `updates` and the next `lr`
---@return moonlet.Optimizer
---@return any ...
function Model:optimizer(...) end

---lists of its symbols
---@return any
---@return any ...
function Model:outputs(...) end

---in bytes: `peak` = `weights` + `optimizer` + `batch` + `arena`; `lower_bound`, `unshared`, `budget`, `recomputed`, `narrowed`, `written`, `read`, `away`; in samples: `micro_batch` of `samples`; `steps`, and `buffers` with `first`, `last`, `size`, `offset`, `role`
---@return any
---@return any ...
function Model:plan(...) end

---for a data set or a batch of any size, without `compile`; a list if there are several outputs
---@param x? any
---@return moonlet.Tensor
---@return any ...
function Model:predict(x, ...) end

---@class moonlet.options.model.profile
---@field repeats? any

---`seconds`, `flops`, `gflops` and `bytes`, in total, for each of `steps` and for each of `ops`; leaves the model as it was
---@param x? any
---@param y? any
---@param options? moonlet.options.model.profile
---@return any
---@return any ...
function Model:profile(x, y, options, ...) end

---keeps matrices frozen in fewer bits
---@param dtype? any
---@param pattern? any
---@param options? any
---@return any
---@return any ...
function Model:quantize(dtype, pattern, options, ...) end

---zeroes what stateful recurrent layers carry
---@return any
---@return any ...
function Model:reset_state(...) end

---the graph, weights, compile settings and optimizer state; options replace compile settings
---@param folder? any
---@return any
---@return any ...
function Model:save(folder, ...) end

---safetensors, matched by name and shape; loading also reads GGUF, and takes `names` and `keep_dtype`
---@param path? any
---@return any
---@return any ...
function Model:save_weights(path, ...) end

---The first data set that trains a model gives it its schema. `save`, `ml.load` and `clone` keep it, and `model:schema()`, `model:classes()` and `model:class_name(id)` show it. Every data set that the model gets later is put in those terms, or refused by name.
---@return any
---@return any ...
function Model:schema(...) end

---name → a copy; sets some or all
---@param table? any
---@return any
---@return any ...
function Model:set_weights(table, ...) end

---@class moonlet.options.model.step
---@field weights? any

---one update, on any batch up to `batch`; gives the loss
---@param x? any
---@param y? any
---@param options? moonlet.options.model.step
---@return any
---@return any ...
function Model:step(x, y, options, ...) end

---`weights` and `trained` (counts); `layers` and `tensors` (lists)
---@return any
---@return any ...
function Model:summary(...) end

---draws the graph: a box for each call of a layer, and for each op outside layers
---@param path? any
---@return any
---@return any ...
function Model:svg(path, ...) end

---for every model that shares the weights; a pattern that matches nothing is an error
---@param pattern? any
---@return moonlet.Model
---@return any ...
function Model:unfreeze(pattern, ...) end

---name → a copy; sets some or all
---@return any
---@return any ...
function Model:weights(...) end

ml.nn = {}

---The magnitude of x.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.abs(options, ...) end

---@class moonlet.options.nn.activation: moonlet.options.layer
---@field kind "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # The function; the softmaxes work along the last axis.

---An activation function chosen by name.
---@param options? moonlet.options.nn.activation|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.activation(options, ...) end

---@class moonlet.options.nn.adaptive_avg_pool2d: moonlet.options.layer
---@field size integer|table # The result's height and width, or one number for both.

---Averages N x C x H x W images to a given size.
---@param options? moonlet.options.nn.adaptive_avg_pool2d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.adaptive_avg_pool2d(options, ...) end

---The sum of two or more inputs.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.add(options, ...) end

---The ids from 0 up to but not including a size.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.arange(options, ...) end

---@class moonlet.options.nn.argmax: moonlet.options.layer
---@field axis? integer|integer[] # One axis; by default, x is taken as flat.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false

---The id, from 0, of the first largest element.
---@param options? moonlet.options.nn.argmax|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.argmax(options, ...) end

---@class moonlet.options.nn.argmin: moonlet.options.layer
---@field axis? integer|integer[] # One axis; by default, x is taken as flat.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false

---The id, from 0, of the first smallest element.
---@param options? moonlet.options.nn.argmin|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.argmin(options, ...) end

---@class moonlet.options.nn.attention: moonlet.options.layer
---@field heads? integer # How many heads the queries have. Default: 1
---@field kv_heads? integer # How many the keys and values have, if fewer: each then serves a group of heads.
---@field scale? number # The scores' factor; by default, 1 over the root of a head's width.
---@field causal? boolean # Query i sees only keys 1 to i.
---@field dropout? number # The share of the attention weights that training drops.

---Scaled dot-product attention of a query, a key and a value, each N x T x F. A fourth input gives each sample's number of keys, or broadcasts to N x heads x queries x keys: floats are added to the scores, and integers hide a key where they are 0.
---@param options? moonlet.options.nn.attention|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.attention(options, ...) end

---@class moonlet.options.nn.avg_pool1d: moonlet.options.layer
---@field size integer|table # The window: a number, or one for each axis.
---@field stride? integer|table # The step from one window to the next; by default, `size`.
---@field padding? integer|table|"valid"|"same" # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up. Default: 0
---@field ceil_mode? boolean # Keeps a last window that overhangs the input.
---@field count_include_pad? boolean # Counts padding as zeros in the average. Default: true

---The mean of each window of steps of N x T x F sequences.
---@param options? moonlet.options.nn.avg_pool1d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.avg_pool1d(options, ...) end

---@class moonlet.options.nn.avg_pool2d: moonlet.options.layer
---@field size integer|table # The window: a number, or one for each axis.
---@field stride? integer|table # The step from one window to the next; by default, `size`.
---@field padding? integer|table|"valid"|"same" # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up. Default: 0
---@field ceil_mode? boolean # Keeps a last window that overhangs the input.
---@field count_include_pad? boolean # Counts padding as zeros in the average. Default: true

---The mean of each window of N x C x H x W images.
---@param options? moonlet.options.nn.avg_pool2d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.avg_pool2d(options, ...) end

---@class moonlet.options.nn.batch_norm: moonlet.options.layer
---@field eps? number # Added to the variance before its root is taken. Default: 1e-5
---@field momentum? number # The share of each batch in the running statistics. Default: 0.1
---@field unbiased? boolean # The running variance divides by n - 1, as in PyTorch, and not by n, as in Keras. Default: true
---@field affine? boolean # Learn a scale and an offset for each channel. Default: true
---@field activation? "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # Applied to the output. Default: none

---Normalises each channel of N x C, N x T x C or N x C x H x W over the batch. It uses its running statistics when inferring, when frozen, or on a single value for each channel.
---@param options? moonlet.options.nn.batch_norm|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.batch_norm(options, ...) end

---@class moonlet.options.nn.cached_attention: moonlet.options.layer
---@field capacity integer # The most steps that the cache holds.
---@field heads? integer # How many heads the queries have. Default: 1
---@field kv_heads? integer # How many the keys and values have, if fewer: each then serves a group of heads.
---@field scale? number # The scores' factor; by default, 1 over the root of a head's width.

---Causal attention for one sequence that arrives in parts, for inference. It takes a query, a key and a value (1 x T x F) and the number of steps before them (1 x 1), and keeps the keys and values from call to call.
---@param options? moonlet.options.nn.cached_attention|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.cached_attention(options, ...) end

---@class moonlet.options.nn.cast: moonlet.options.layer
---@field dtype "f32"|"f16"|"bf16"|"i32"|"i64"|"u8"|"q4_0"|"q4_1"|"q5_0"|"q5_1"|"q8_0"|"q4_k"|"q5_k"|"q6_k"|"int8"|"int4" # Of the result.
---@field scheme? "default"|"tensor"|"channel"|"group" # What shares a scale in int4 and int8: by default a channel, which is a row. Default: default
---@field group? integer # The values in a group, 32 by default.

---The same as `to`.
---@param options? moonlet.options.nn.cast|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.cast(options, ...) end

---x, rounded up.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.ceil(options, ...) end

---@class moonlet.options.nn.centroid_knn: moonlet.options.layer
---@field classes integer # How many classes there are.

---Scores each class by minus the distance to its mean sample. Training steps learn `centroids` and `counts` from the labels, without gradients; a class not yet seen scores -1e9.
---@param options? moonlet.options.nn.centroid_knn|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.centroid_knn(options, ...) end

---@class moonlet.options.nn.channel_shuffle: moonlet.options.layer
---@field groups integer # How many groups the channels are in.

---Interleaves groups of channels: axis 2 of images, else the last axis.
---@param options? moonlet.options.nn.channel_shuffle|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.channel_shuffle(options, ...) end

---@class moonlet.options.nn.clamp: moonlet.options.layer
---@field min? number # The lowest result. Default: -inf
---@field max? number # The highest result. Default: inf

---x, limited to the range from min to max.
---@param options? moonlet.options.nn.clamp|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.clamp(options, ...) end

---@class moonlet.options.nn.concat: moonlet.options.layer
---@field axis? integer # The axis to join along. Default: 1

---Joins its inputs along an axis.
---@param options? moonlet.options.nn.concat|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.concat(options, ...) end

---@class moonlet.options.nn.conv1d: moonlet.options.layer
---@field filters integer # Output channels.
---@field kernel integer|table # The window's size: a number, or one for each axis.
---@field stride? integer|table # The step from one window to the next: a number, or one for each axis. Default: 1
---@field padding? integer|table|"valid"|"same"|"causal" # Zeros around the input: a number, one for each axis, or two for each (top, bottom, left, right). 'same' keeps the size, but for the stride; conv1d's 'causal' pads the start alone. Default: valid
---@field dilation? integer|table # The step between the kernel's elements: a number, or one for each axis. Default: 1
---@field groups? integer # Splits the channels and filters into this many separate convolutions. Default: 1
---@field bias? boolean # Adds a learned offset. Default: true
---@field activation? "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # Applied to the output. Default: none

---Convolution along the time axis of N x T x F sequences.
---@param options? moonlet.options.nn.conv1d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.conv1d(options, ...) end

---@class moonlet.options.nn.conv2d: moonlet.options.layer
---@field filters integer # Output channels.
---@field kernel integer|table # The window's size: a number, or one for each axis.
---@field stride? integer|table # The step from one window to the next: a number, or one for each axis. Default: 1
---@field padding? integer|table|"valid"|"same"|"causal" # Zeros around the input: a number, one for each axis, or two for each (top, bottom, left, right). 'same' keeps the size, but for the stride; conv1d's 'causal' pads the start alone. Default: valid
---@field dilation? integer|table # The step between the kernel's elements: a number, or one for each axis. Default: 1
---@field groups? integer # Splits the channels and filters into this many separate convolutions. Default: 1
---@field bias? boolean # Adds a learned offset. Default: true
---@field activation? "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # Applied to the output. Default: none

---Convolution of N x C x H x W images.
---@param options? moonlet.options.nn.conv2d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.conv2d(options, ...) end

---@class moonlet.options.nn.conv2d_transpose: moonlet.options.layer
---@field filters integer # Output channels.
---@field kernel integer|table # The window's size: a number, or one for each axis.
---@field stride? integer|table # The step from one window to the next: a number, or one for each axis. Default: 1
---@field padding? integer|table|"valid"|"same"|"causal" # Zeros around the input: a number, one for each axis, or two for each (top, bottom, left, right). 'same' keeps the size, but for the stride; conv1d's 'causal' pads the start alone. Default: valid
---@field output_padding? integer|table # Added to the output's size, at the end: a number, or one for each axis. Default: 0
---@field dilation? integer|table # The step between the kernel's elements: a number, or one for each axis. Default: 1
---@field groups? integer # Splits the channels and filters into this many separate convolutions. Default: 1
---@field bias? boolean # Adds a learned offset. Default: true
---@field activation? "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # Applied to the output. Default: none

---Transposed convolution: the stride enlarges the images, and the padding crops them.
---@param options? moonlet.options.nn.conv2d_transpose|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.conv2d_transpose(options, ...) end

---The cosine of x radians.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.cos(options, ...) end

---@class moonlet.options.nn.cross_entropy: moonlet.options.layer
---@field label_smoothing? number # The share of each label that is spread evenly over all classes.
---@field ignore? integer # An id that counts for nothing, such as padding. Default: -100
---@field probabilities? boolean # The output holds probabilities. Straight after a softmax, the loss still reads the logits.

---Softmax cross-entropy of logits, with classes on the last axis, against ids or probabilities. Takes class weights too.
---@param options? moonlet.options.nn.cross_entropy|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.cross_entropy(options, ...) end

---@class moonlet.options.nn.cumsum: moonlet.options.layer
---@field axis? integer|integer[] # The axis to work along. Default: -1

---Each element plus those before it.
---@param options? moonlet.options.nn.cumsum|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.cumsum(options, ...) end

---`nn.define` makes a kind of layer from its forward pass. `forward` runs on symbols when the layer is called, never during training, so the layer is as fast as any other and is saved without its code.
---@return function
---@return any ...
function ml.nn.define(...) end

---@class moonlet.options.nn.depthwise_conv2d: moonlet.options.layer
---@field kernel integer|table # The window's size: a number, or one for each axis.
---@field multiplier? integer # Filters for each input channel. Default: 1
---@field stride? integer|table # The step from one window to the next: a number, or one for each axis. Default: 1
---@field padding? integer|table|"valid"|"same"|"causal" # Zeros around the input: a number, one for each axis, or two for each (top, bottom, left, right). 'same' keeps the size, but for the stride; conv1d's 'causal' pads the start alone. Default: valid
---@field dilation? integer|table # The step between the kernel's elements: a number, or one for each axis. Default: 1
---@field bias? boolean # Adds a learned offset. Default: true
---@field activation? "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # Applied to the output. Default: none

---Convolves each channel of N x C x H x W images by itself.
---@param options? moonlet.options.nn.depthwise_conv2d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.depthwise_conv2d(options, ...) end

---The same values, through which no gradient passes.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.detach(options, ...) end

---x / y, as floats.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.div(options, ...) end

---@class moonlet.options.nn.dropout: moonlet.options.layer
---@field rate? number # The chance that an element is zeroed. Default: 0.5

---In training, zeroes elements at random and scales the rest to keep the mean.
---@param options? moonlet.options.nn.dropout|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.dropout(options, ...) end

---@class moonlet.options.nn.elu: moonlet.options.layer
---@field alpha? number # Minus the lowest result. Default: 1

---x where it is positive, else alpha * (exp(x) - 1).
---@param options? moonlet.options.nn.elu|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.elu(options, ...) end

---@class moonlet.options.nn.embedding: moonlet.options.layer
---@field vocab integer # How many ids there are; they start at 0.
---@field units integer # The size of each vector.
---@field padding_id? integer # An id whose vector starts as zeros and gets no gradient; -1 for none. Default: -1

---A learned vector for each id, along a new last axis.
---@param options? moonlet.options.nn.embedding|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.embedding(options, ...) end

---1 where x equals y, else 0, as u8.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.eq(options, ...) end

---The error function.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.erf(options, ...) end

---e to the power x.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.exp(options, ...) end

---@class moonlet.options.nn.expand: moonlet.options.layer
---@field shape integer|table # The sizes; -1 keeps one. Any may be the size of an open axis.

---Repeats along new leading axes and axes of size 1.
---@param options? moonlet.options.nn.expand|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.expand(options, ...) end

---@class moonlet.options.nn.expert: moonlet.options.layer
---@field id integer # The expert's id.

---One expert of a mixture, for inference. It takes a running sum and an input (N x T x F), the ids and shares of the chosen experts (N x T x K), and gate, up and down weights: its own, or stacks of all experts'. It reads them only if it was chosen.
---@param options? moonlet.options.nn.expert|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.expert(options, ...) end

---@class moonlet.options.nn.flatten: moonlet.options.layer
---@field first? integer # The first axis to merge. Default: 2
---@field last? integer # The last. Default: -1

---Makes each sample a vector.
---@param options? moonlet.options.nn.flatten|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.flatten(options, ...) end

---@class moonlet.options.nn.flip: moonlet.options.layer
---@field axis integer # The axis to reverse.

---Reverses an axis.
---@param options? moonlet.options.nn.flip|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.flip(options, ...) end

---x, rounded down.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.floor(options, ...) end

---x / y, rounded down.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.floor_div(options, ...) end

---@class moonlet.options.nn.gather: moonlet.options.layer
---@field axis integer # The axis that the ids point along.

---For each id in the second input, the element with that id along an axis and the same place on the others.
---@param options? moonlet.options.nn.gather|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.gather(options, ...) end

---@class moonlet.options.nn.gaussian_noise: moonlet.options.layer
---@field deviation? number # The standard deviation of the noise. Default: 1

---In training, adds normally distributed noise.
---@param options? moonlet.options.nn.gaussian_noise|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.gaussian_noise(options, ...) end

---1 where x >= y, else 0, as u8.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.ge(options, ...) end

---x times the normal distribution function of x.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.gelu(options, ...) end

---Each feature's mean: N x T x F gives N x F. Takes lengths as a second input.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.global_avg_pool1d(options, ...) end

---Each channel's mean: N x C x H x W gives N x C.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.global_avg_pool2d(options, ...) end

---Each feature's largest value: N x T x F gives N x F. Takes lengths as a second input.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.global_max_pool1d(options, ...) end

---Each channel's largest value: N x C x H x W gives N x C.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.global_max_pool2d(options, ...) end

---@class moonlet.options.nn.group_norm: moonlet.options.layer
---@field groups integer # How many groups of adjacent channels are normalised.
---@field eps? number # Added to the variance before its root is taken. Default: 1e-5
---@field affine? boolean # Learn a scale and an offset for each channel. Default: true
---@field activation? "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # Applied to the output. Default: none

---Normalises each group of channels within each sample of N x C, N x T x C or N x C x H x W.
---@param options? moonlet.options.nn.group_norm|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.group_norm(options, ...) end

---@class moonlet.options.nn.gru: moonlet.options.layer
---@field units integer # Width of the state.
---@field bias? boolean # Adds learned offsets to the gates. Default: true
---@field state_bias? boolean # With `bias`, the state's part of each gate has an offset of its own, as in PyTorch. Default: true
---@field sequences? boolean # Gives the state at every step, with zeros past each length, and not only the last. Default: false
---@field bidirectional? boolean # Also runs backward in time, and joins the two results on the last axis. Default: false
---@field stateful? boolean # Starts each sample from the last state of the same place in the batch before. Default: false
---@field layers? integer # How many are stacked. Default: 1
---@field dropout? number # The rate of dropout between stacked layers. Default: 0

---Gated recurrent units over N x T x F. A second input may give each sample's length.
---@param options? moonlet.options.nn.gru|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.gru(options, ...) end

---@class moonlet.options.nn.gru_cell: moonlet.options.layer
---@field units integer # Width of the state.
---@field bias? boolean # Adds learned offsets to the gates. Default: true
---@field state_bias? boolean # With `bias`, the state's part of each gate has an offset of its own, as in PyTorch. Default: true

---One step of gru: from x and h to h. A state that is left out is zero.
---@param options? moonlet.options.nn.gru_cell|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.gru_cell(options, ...) end

---1 where x > y, else 0, as u8.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.gt(options, ...) end

---relu6(x + 3) / 6.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.hardsigmoid(options, ...) end

---x * relu6(x + 3) / 6.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.hardswish(options, ...) end

---@class moonlet.options.nn.huber: moonlet.options.layer
---@field delta? number # The error at which the loss turns from squared to linear. Default: 1

---Half the squared error where it is small, and linear beyond.
---@param options? moonlet.options.nn.huber|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.huber(options, ...) end

---Gives its input.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.identity(options, ...) end

---@class moonlet.options.nn.instance_norm: moonlet.options.layer
---@field eps? number # Added to the variance before its root is taken. Default: 1e-5
---@field affine? boolean # Learn a scale and an offset for each channel. Default: false
---@field activation? "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # Applied to the output. Default: none

---Normalises each channel within each sample of N x T x C or N x C x H x W.
---@param options? moonlet.options.nn.instance_norm|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.instance_norm(options, ...) end

---1 where x is NaN, else 0, as u8.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.isnan(options, ...) end

---KL divergence of log-probabilities from the label's probabilities, summed over each sample and averaged over the batch.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.kl_divergence(options, ...) end

---The mean absolute error.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.l1(options, ...) end

---@class moonlet.options.nn.l2_norm: moonlet.options.layer
---@field eps? number # The least norm that is divided by. Default: 1e-12

---Divides each sample by its Euclidean norm.
---@param options? moonlet.options.nn.l2_norm|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.l2_norm(options, ...) end

---@class moonlet.options.nn.layer_norm: moonlet.options.layer
---@field axes? integer # How many of the last axes are normalised together. Default: 1
---@field eps? number # Added to the variance before its root is taken. Default: 1e-5
---@field affine? boolean # Learn a scale for each feature. Default: true
---@field bias? boolean # With `affine`, learn an offset too. Default: true

---Normalises the last axes to a mean of 0 and a variance of 1.
---@param options? moonlet.options.nn.layer_norm|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.layer_norm(options, ...) end

---1 where x <= y, else 0, as u8.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.le(options, ...) end

---@class moonlet.options.nn.leaky_relu: moonlet.options.layer
---@field slope? number # Below zero. Default: 0.01

---x where it is positive, else slope * x.
---@param options? moonlet.options.nn.leaky_relu|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.leaky_relu(options, ...) end

---@class moonlet.options.nn.linear: moonlet.options.layer
---@field units integer # Output width.
---@field bias? boolean # Adds a learned offset. Default: true
---@field activation? "none"|"softmax"|"log_softmax"|"relu"|"relu6"|"leaky_relu"|"elu"|"sigmoid"|"tanh"|"gelu"|"tanh_gelu"|"sigmoid_gelu"|"silu"|"mish"|"softplus"|"log_sigmoid"|"selu"|"hardsigmoid"|"hardswish"|"swish" # Applied to the output. Default: none
---@field lora? table

---A learned affine map over the last axis.
---@param options? moonlet.options.nn.linear|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.linear(options, ...) end

---The natural logarithm.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.log(options, ...) end

---log(1 + x), accurate for small x.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.log1p(options, ...) end

---log(sigmoid(x)), without underflow.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.log_sigmoid(options, ...) end

---@class moonlet.options.nn.log_softmax: moonlet.options.layer
---@field axis? integer|integer[] # The axis to work along. Default: -1

---log(softmax(x)), without underflow.
---@param options? moonlet.options.nn.log_softmax|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.log_softmax(options, ...) end

---@class moonlet.options.nn.logsumexp: moonlet.options.layer
---@field axis? integer|integer[] # The axis to work along. Default: -1
---@field keep? boolean # Reduced axes stay, with size 1. Default: false

---log(sum(exp(x))), without overflow.
---@param options? moonlet.options.nn.logsumexp|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.logsumexp(options, ...) end

---For each id in the second input, that entry of the first axis.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.lookup(options, ...) end

---@class moonlet.options.nn.lstm: moonlet.options.layer
---@field units integer # Width of the state.
---@field bias? boolean # Adds learned offsets to the gates. Default: true
---@field state_bias? boolean # With `bias`, the state's part of each gate has an offset of its own, as in PyTorch. Default: true
---@field sequences? boolean # Gives the state at every step, with zeros past each length, and not only the last. Default: false
---@field bidirectional? boolean # Also runs backward in time, and joins the two results on the last axis. Default: false
---@field stateful? boolean # Starts each sample from the last state of the same place in the batch before. Default: false
---@field layers? integer # How many are stacked. Default: 1
---@field dropout? number # The rate of dropout between stacked layers. Default: 0

---Long short-term memory over N x T x F. A second input may give each sample's length.
---@param options? moonlet.options.nn.lstm|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.lstm(options, ...) end

---@class moonlet.options.nn.lstm_cell: moonlet.options.layer
---@field units integer # Width of the state.
---@field bias? boolean # Adds learned offsets to the gates. Default: true
---@field state_bias? boolean # With `bias`, the state's part of each gate has an offset of its own, as in PyTorch. Default: true

---One step of lstm: from x, h, c to h, c. A state that is left out is zero.
---@param options? moonlet.options.nn.lstm_cell|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.lstm_cell(options, ...) end

---1 where x < y, else 0, as u8.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.lt(options, ...) end

---The matrix product over the last two axes; the others broadcast.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.matmul(options, ...) end

---@class moonlet.options.nn.max: moonlet.options.layer
---@field axis? integer|integer[] # One axis or a list; by default, all.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false

---The largest element; ties share the gradient.
---@param options? moonlet.options.nn.max|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.max(options, ...) end

---@class moonlet.options.nn.max_pool1d: moonlet.options.layer
---@field size integer|table # The window: a number, or one for each axis.
---@field stride? integer|table # The step from one window to the next; by default, `size`.
---@field padding? integer|table|"valid"|"same" # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up. Default: 0
---@field ceil_mode? boolean # Keeps a last window that overhangs the input.

---The largest value in each window of steps of N x T x F sequences.
---@param options? moonlet.options.nn.max_pool1d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.max_pool1d(options, ...) end

---@class moonlet.options.nn.max_pool2d: moonlet.options.layer
---@field size integer|table # The window: a number, or one for each axis.
---@field stride? integer|table # The step from one window to the next; by default, `size`.
---@field padding? integer|table|"valid"|"same" # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up. Default: 0
---@field ceil_mode? boolean # Keeps a last window that overhangs the input.

---The largest value in each window of N x C x H x W images.
---@param options? moonlet.options.nn.max_pool2d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.max_pool2d(options, ...) end

---The larger of x and y.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.maximum(options, ...) end

---@class moonlet.options.nn.mean: moonlet.options.layer
---@field axis? integer|integer[] # One axis or a list; by default, all.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false

---The mean; integers give f32.
---@param options? moonlet.options.nn.mean|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.mean(options, ...) end

---@class moonlet.options.nn.min: moonlet.options.layer
---@field axis? integer|integer[] # One axis or a list; by default, all.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false

---The smallest element; ties share the gradient.
---@param options? moonlet.options.nn.min|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.min(options, ...) end

---The smaller of x and y.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.minimum(options, ...) end

---x * tanh(softplus(x)).
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.mish(options, ...) end

---The remainder of x / y, with the sign of y.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.mod(options, ...) end

---@class moonlet.options.nn.mol_attention: moonlet.options.layer
---@field units integer # The width of the hidden layer.
---@field mixtures integer # How many distributions are mixed.
---@field return_state? boolean # Also gives the new centres, for the next step.

---Mixture-of-logistics attention, for decoders that move steadily along their input. Takes a query (N x F), values (N x T x G), the centres so far (N x mixtures) and perhaps lengths; gives N x G.
---@param options? moonlet.options.nn.mol_attention|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.mol_attention(options, ...) end

---The mean squared error.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.mse(options, ...) end

---The product of two or more inputs.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.mul(options, ...) end

---@class moonlet.options.nn.multi_head_attention: moonlet.options.layer
---@field heads? integer # How many heads the queries have. Default: 1
---@field kv_heads? integer # How many the keys and values have, if fewer: each then serves a group of heads.
---@field scale? number # The scores' factor; by default, 1 over the root of a head's width.
---@field causal? boolean # Query i sees only keys 1 to i.
---@field dropout? number # The share of the attention weights that training drops.
---@field head_size? integer # The width of a query or key head; by default, the query's width over `heads`.
---@field value_head_size? integer # The width of a value head; by default, `head_size`.
---@field units? integer # Output width; by default, the query's.
---@field bias? boolean # Adds a learned offset to each projection. Default: true
---@field rotary? boolean # Turns the projected queries and keys by position, as `rotary_embedding` does.
---@field rotary_base? number # The `base` of that turn. Default: 10000
---@field return_weights? boolean # Also gives the weights before dropout: N x heads x queries x keys.

---Attention between learned projections. Takes a query, then optionally a key (by default, the query), a value (by default, the key) and a mask or lengths as `attention` does.
---@param options? moonlet.options.nn.multi_head_attention|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.multi_head_attention(options, ...) end

---1 where x differs from y, else 0, as u8.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.ne(options, ...) end

----x.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.neg(options, ...) end

---@class moonlet.options.nn.norm: moonlet.options.layer
---@field p? number # The order; math.huge gives the largest magnitude. Default: 2
---@field axis? integer|integer[] # One axis or a list; by default, all.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false

---The p-norm of the elements.
---@param options? moonlet.options.nn.norm|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.norm(options, ...) end

---@class moonlet.options.nn.one_hot: moonlet.options.layer
---@field classes integer # The size of the new axis.

---For each id, a row of zeros with a 1 at that id.
---@param options? moonlet.options.nn.one_hot|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.one_hot(options, ...) end

---@class moonlet.options.nn.pad: moonlet.options.layer
---@field axis integer # The axis to lengthen.
---@field before? integer # Entries added at the start.
---@field after? integer # Entries added at the end.
---@field fill? number # Their value.

---Lengthens an axis with a constant.
---@param options? moonlet.options.nn.pad|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.pad(options, ...) end

---@class moonlet.options.nn.parameter: moonlet.options.layer
---@field shape integer|table # The weight's sizes.

---A free weight, named `weight`, with no batch axis. It ignores any input.
---@param options? moonlet.options.nn.parameter|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.parameter(options, ...) end

---@class moonlet.options.nn.permute: moonlet.options.layer
---@field axes integer|integer[] # For each axis of the result, the axis that it comes from.

---Reorders the axes.
---@param options? moonlet.options.nn.permute|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.permute(options, ...) end

---@class moonlet.options.nn.positional_encoding: moonlet.options.layer
---@field learned? boolean # Adds rows of a max_length x F `weight` in place of sinusoids.
---@field max_length? integer # The most steps that a learned encoding can take. Sinusoids have no limit.

---Adds a code for its position to each step of N x T x F sequences: feature 2k gets sin(t / 10000^(2k / F)), and the next its cosine.
---@param options? moonlet.options.nn.positional_encoding|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.positional_encoding(options, ...) end

---x to the power y.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.pow(options, ...) end

---@class moonlet.options.nn.prelu: moonlet.options.layer
---@field per_channel? boolean # Learns a slope for each entry along `axis`, rather than one in all. Default: false
---@field axis? integer # Of the channels. Default: 2
---@field slope? number # Before training. Default: 0.25

---A leaky ReLU that learns its slope.
---@param options? moonlet.options.nn.prelu|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.prelu(options, ...) end

---@class moonlet.options.nn.random_flip: moonlet.options.layer
---@field direction? "horizontal"|"vertical"|"both" # With "both", each direction is drawn on its own. Default: horizontal

---In training, mirrors each of N x C x H x W images with probability 1/2.
---@param options? moonlet.options.nn.random_flip|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.random_flip(options, ...) end

---@class moonlet.options.nn.random_translate: moonlet.options.layer
---@field fraction number # The longest shift, as a share of the height or width.

---In training, shifts each of N x C x H x W images by whole pixels, and fills in zeros.
---@param options? moonlet.options.nn.random_translate|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.random_translate(options, ...) end

---1 / x.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.reciprocal(options, ...) end

---max(x, 0).
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.relu(options, ...) end

---x, limited to the range from 0 to 6.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.relu6(options, ...) end

---@class moonlet.options.nn.reshape: moonlet.options.layer
---@field shape integer|table # The sizes, without the batch. One may be -1.

---Gives each sample another shape.
---@param options? moonlet.options.nn.reshape|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.reshape(options, ...) end

---@class moonlet.options.nn.rms_norm: moonlet.options.layer
---@field axes? integer # How many of the last axes are normalised together. Default: 1
---@field eps? number # Added to the variance before its root is taken. Default: 1.1920929e-7
---@field affine? boolean # Learn a scale for each feature. Default: true

---Divides the last axes by their root mean square.
---@param options? moonlet.options.nn.rms_norm|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.rms_norm(options, ...) end

---@class moonlet.options.nn.rnn: moonlet.options.layer
---@field units integer # Width of the state.
---@field bias? boolean # Adds learned offsets to the gates. Default: true
---@field state_bias? boolean # With `bias`, the state's part of each gate has an offset of its own, as in PyTorch. Default: true
---@field activation? "tanh"|"relu" # Applied to each new state. Default: tanh
---@field sequences? boolean # Gives the state at every step, with zeros past each length, and not only the last. Default: false
---@field bidirectional? boolean # Also runs backward in time, and joins the two results on the last axis. Default: false
---@field stateful? boolean # Starts each sample from the last state of the same place in the batch before. Default: false
---@field layers? integer # How many are stacked. Default: 1
---@field dropout? number # The rate of dropout between stacked layers. Default: 0

---An Elman network over N x T x F. A second input may give each sample's length.
---@param options? moonlet.options.nn.rnn|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.rnn(options, ...) end

---@class moonlet.options.nn.rnn_cell: moonlet.options.layer
---@field units integer # Width of the state.
---@field bias? boolean # Adds learned offsets to the gates. Default: true
---@field state_bias? boolean # With `bias`, the state's part of each gate has an offset of its own, as in PyTorch. Default: true
---@field activation? "tanh"|"relu" # Applied to each new state. Default: tanh

---One step of rnn: from x and h to h. A state that is left out is zero.
---@param options? moonlet.options.nn.rnn_cell|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.rnn_cell(options, ...) end

---@class moonlet.options.nn.rotary_embedding: moonlet.options.layer
---@field heads? integer # How many heads the features are split into. Default: 1
---@field base? number # Pair k of a head of size D turns by t / base^(2k / D) at step t. Default: 10000
---@field interleaved? boolean # Pairs neighbouring features. By default a head's two halves are paired, as in Llama.

---Turns pairs of features of N x T x F queries or keys by angles that grow with the step.
---@param options? moonlet.options.nn.rotary_embedding|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.rotary_embedding(options, ...) end

---@class moonlet.options.nn.rotate: moonlet.options.layer
---@field interleaved? boolean # Pairs neighbouring features. By default a head's two halves are paired, as in Llama.

---Like `rotary_embedding`, with the turns as a second input, which gets no gradient: T x a head's size, with each pair's cosine and sine in the pair's own places.
---@param options? moonlet.options.nn.rotate|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.rotate(options, ...) end

---The nearest integer; ties go to the even one.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.round(options, ...) end

---1 / sqrt(x).
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.rsqrt(options, ...) end

---@class moonlet.options.nn.select: moonlet.options.layer
---@field axis integer # The axis to drop.
---@field position integer # The entry to keep.

---One entry of an axis, without that axis.
---@param options? moonlet.options.nn.select|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.select(options, ...) end

---ELU with the constants that keep mean and variance.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.selu(options, ...) end

---1 / (1 + exp(-x)).
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.sigmoid(options, ...) end

---@class moonlet.options.nn.sigmoid_cross_entropy: moonlet.options.layer
---@field pos_weight? number # The weight of a label of 1 against a label of 0. Default: 1
---@field probabilities? boolean # The output holds probabilities. Straight after a sigmoid, the loss still reads the logits.

---Binary cross-entropy of each logit against a label from 0 to 1. Takes class weights too.
---@param options? moonlet.options.nn.sigmoid_cross_entropy|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.sigmoid_cross_entropy(options, ...) end

---x * sigmoid(1.702 x).
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.sigmoid_gelu(options, ...) end

----1, 0 or 1, by the sign of x.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.sign(options, ...) end

---x * sigmoid(x).
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.silu(options, ...) end

---The sine of x radians.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.sin(options, ...) end

---@class moonlet.options.nn.size: moonlet.options.layer
---@field axis integer # The axis to measure.

---The size of an axis; a symbol if the axis is open.
---@param options? moonlet.options.nn.size|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.size(options, ...) end

---@class moonlet.options.nn.slice: moonlet.options.layer
---@field axis integer # The axis to cut.
---@field first? integer # The first position kept. It may be a symbol made from sizes. Default: 1
---@field last? integer # The last position kept; likewise. Default: -1

---A range of positions along an axis.
---@param options? moonlet.options.nn.slice|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.slice(options, ...) end

---@class moonlet.options.nn.softmax: moonlet.options.layer
---@field axis? integer|integer[] # The axis to work along. Default: -1

---exp(x), scaled to sum to 1.
---@param options? moonlet.options.nn.softmax|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.softmax(options, ...) end

---log(1 + exp(x)).
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.softplus(options, ...) end

---@class moonlet.options.nn.split: moonlet.options.layer
---@field axis integer # The axis to cut.
---@field parts? integer # How many equal parts to make.
---@field sizes? integer|table # Or the size of each part.

---Cuts an axis into parts, and gives each.
---@param options? moonlet.options.nn.split|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.split(options, ...) end

---The square root.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.sqrt(options, ...) end

---x * x.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.square(options, ...) end

---@class moonlet.options.nn.squeeze: moonlet.options.layer
---@field axis integer # The axis to drop.

---Drops an axis of size 1.
---@param options? moonlet.options.nn.squeeze|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.squeeze(options, ...) end

---@class moonlet.options.nn.stack: moonlet.options.layer
---@field axis? integer # Its place in the result. Default: 1

---Joins inputs of one shape along a new axis.
---@param options? moonlet.options.nn.stack|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.stack(options, ...) end

---@class moonlet.options.nn.std: moonlet.options.layer
---@field axis? integer|integer[] # One axis or a list; by default, all.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false
---@field correction? integer # Taken off the number of elements before dividing by it. Default: 1

---The standard deviation.
---@param options? moonlet.options.nn.std|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.std(options, ...) end

---x - y.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.sub(options, ...) end

---@class moonlet.options.nn.sum: moonlet.options.layer
---@field axis? integer|integer[] # One axis or a list; by default, all.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false

---The sum; integers give i64.
---@param options? moonlet.options.nn.sum|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.sum(options, ...) end

---silu(x) * y.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.swiglu(options, ...) end

---The same as `silu`.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.swish(options, ...) end

---The tangent of x radians.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.tan(options, ...) end

---The hyperbolic tangent.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.tanh(options, ...) end

---GELU, approximated with tanh.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.tanh_gelu(options, ...) end

---`nn.time_distributed(layer)` applies a layer, a model or a function to each step of a sequence.
---@param layer? any
---@return function
---@return any ...
function ml.nn.time_distributed(layer, ...) end

---@class moonlet.options.nn.to: moonlet.options.layer
---@field dtype "f32"|"f16"|"bf16"|"i32"|"i64"|"u8"|"q4_0"|"q4_1"|"q5_0"|"q5_1"|"q8_0"|"q4_k"|"q5_k"|"q6_k"|"int8"|"int4" # Of the result.
---@field scheme? "default"|"tensor"|"channel"|"group" # What shares a scale in int4 and int8: by default a channel, which is a row. Default: default
---@field group? integer # The values in a group, 32 by default.

---Converts x; integer dtypes truncate and saturate.
---@param options? moonlet.options.nn.to|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.to(options, ...) end

---@class moonlet.options.nn.topk: moonlet.options.layer
---@field k integer # How many to pick.
---@field axis? integer|integer[] # The axis to work along. Default: -1
---@field largest? boolean # If false, picks the smallest. Default: true

---The k largest elements in order, and their ids from 0.
---@param options? moonlet.options.nn.topk|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.topk(options, ...) end

---@class moonlet.options.nn.transpose: moonlet.options.layer
---@field a? integer # One axis. Default: -2
---@field b? integer # The other. Default: -1

---Swaps two axes.
---@param options? moonlet.options.nn.transpose|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.transpose(options, ...) end

---@class moonlet.options.nn.unsqueeze: moonlet.options.layer
---@field axis integer # Its place in the result.

---Inserts an axis of size 1.
---@param options? moonlet.options.nn.unsqueeze|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.unsqueeze(options, ...) end

---@class moonlet.options.nn.upsample2d: moonlet.options.layer
---@field scale? integer|table # A whole factor, or one for each axis. Default: 2
---@field mode? "nearest"|"bilinear" # Bilinear treats pixels as areas, as PyTorch's align_corners=False does. Default: nearest

---Enlarges N x C x H x W images.
---@param options? moonlet.options.nn.upsample2d|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.upsample2d(options, ...) end

---@class moonlet.options.nn.var: moonlet.options.layer
---@field axis? integer|integer[] # One axis or a list; by default, all.
---@field keep? boolean # Reduced axes stay, with size 1. Default: false
---@field correction? integer # Taken off the number of elements before dividing by it. Default: 1

---The variance.
---@param options? moonlet.options.nn.var|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.var(options, ...) end

---The second input where the first is not 0, else the third.
---@param options? moonlet.options.layer|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.where(options, ...) end

---@class moonlet.options.nn.zoneout_lstm_cell: moonlet.options.layer
---@field units integer # Width of the state.
---@field bias? boolean # Adds learned offsets to the gates. Default: true
---@field state_bias? boolean # With `bias`, the state's part of each gate has an offset of its own, as in PyTorch. Default: true
---@field hidden_zoneout? number # The chance that a unit of h keeps its old value. Default: 0
---@field cell_zoneout? number # The chance that a unit of c keeps its old value. Default: 0

---An lstm_cell whose units keep their old values at random in training. A state that is left out is zero.
---@param options? moonlet.options.nn.zoneout_lstm_cell|number|string
---@return moonlet.Layer
---@return any ...
function ml.nn.zoneout_lstm_cell(options, ...) end

---@class moonlet.Optimizer
local Optimizer = {}

---@return any
---@return any ...
function Optimizer:close(...) end

---@class moonlet.options.optimizer.set
---@field lr? number|moonlet.Schedule|function

---the state has the options, `kind`, `updates` and the next `lr`
---@param options? moonlet.options.optimizer.set
---@return any
---@return any ...
function Optimizer:set(options, ...) end

---the state has the options, `kind`, `updates` and the next `lr`
---@return any
---@return any ...
function Optimizer:state(...) end

---@class moonlet.Schedule
local Schedule = {}

---@return any
---@return any ...
function Schedule:close(...) end

---@class moonlet.Tensor
---@field [integer] any
---@operator unm: moonlet.Tensor
---@operator len: integer
---@operator add(any): moonlet.Tensor
---@operator sub(any): moonlet.Tensor
---@operator mul(any): moonlet.Tensor
---@operator div(any): moonlet.Tensor
---@operator pow(any): moonlet.Tensor
---@operator mod(any): moonlet.Tensor
---@operator idiv(any): moonlet.Tensor
local Tensor = {}

---The magnitude of x.
---@return moonlet.Tensor
---@return any ...
function Tensor:abs(...) end

---Averages N x C x H x W images to a given size.
---@param size? any # The result's height and width, or one number for both.
---@return moonlet.Tensor
---@return any ...
function Tensor:adaptive_avg_pool2d(size, ...) end

---The sum of two or more inputs.
---@return moonlet.Tensor
---@return any ...
function Tensor:add(...) end

---The ids from 0 up to but not including a size.
---@return moonlet.Tensor
---@return any ...
function Tensor:arange(...) end

---The id, from 0, of the first largest element.
---@param axis? any # One axis; by default, x is taken as flat.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function Tensor:argmax(axis, keep, ...) end

---The id, from 0, of the first smallest element.
---@param axis? any # One axis; by default, x is taken as flat.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function Tensor:argmin(axis, keep, ...) end

---a view of a row, or a number from a vector
---@param id? any
---@return any
---@return any ...
function Tensor:at(id, ...) end

---Scaled dot-product attention of a query, a key and a value, each N x T x F. A fourth input gives each sample's number of keys, or broadcasts to N x heads x queries x keys: floats are added to the scores, and integers hide a key where they are 0.
---@param x2? any
---@param x3? any
---@param x4? any
---@param heads? any # How many heads the queries have.
---@param kv_heads? any # How many the keys and values have, if fewer: each then serves a group of heads.
---@param scale? any # The scores' factor; by default, 1 over the root of a head's width.
---@param causal? any # Query i sees only keys 1 to i.
---@param dropout? any # The share of the attention weights that training drops.
---@return moonlet.Tensor
---@return any ...
function Tensor:attention(x2, x3, x4, heads, kv_heads, scale, causal, dropout, ...) end

---The mean of each window of steps of N x T x F sequences.
---@param size? any # The window: a number, or one for each axis.
---@param stride? any # The step from one window to the next; by default, `size`.
---@param padding? any # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up.
---@param ceil_mode? any # Keeps a last window that overhangs the input.
---@param count_include_pad? any # Counts padding as zeros in the average.
---@return moonlet.Tensor
---@return any ...
function Tensor:avg_pool1d(size, stride, padding, ceil_mode, count_include_pad, ...) end

---The mean of each window of N x C x H x W images.
---@param size? any # The window: a number, or one for each axis.
---@param stride? any # The step from one window to the next; by default, `size`.
---@param padding? any # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up.
---@param ceil_mode? any # Keeps a last window that overhangs the input.
---@param count_include_pad? any # Counts padding as zeros in the average.
---@return moonlet.Tensor
---@return any ...
function Tensor:avg_pool2d(size, stride, padding, ceil_mode, count_include_pad, ...) end

---The same as `to`.
---@param dtype? any # Of the result.
---@param scheme? any # What shares a scale in int4 and int8: by default a channel, which is a row.
---@param group? any # The values in a group, 32 by default.
---@return moonlet.Tensor
---@return any ...
function Tensor:cast(dtype, scheme, group, ...) end

---x, rounded up.
---@return moonlet.Tensor
---@return any ...
function Tensor:ceil(...) end

---x, limited to the range from min to max.
---@param min? any # The lowest result.
---@param max? any # The highest result.
---@return moonlet.Tensor
---@return any ...
function Tensor:clamp(min, max, ...) end

---a copy; a conversion, which is the same memory if the dtype is
---@return moonlet.Tensor
---@return any ...
function Tensor:clone(...) end

---- Positions start at 1: `t[i]`, axes and slice bounds, which are inclusive. Negative ones count from the end. Ids start at 0: class labels, token ids, the results of `argmax`, and `t:at(id)`. - The batch comes first. Images are N×C×H×W and sequences N×T×F. - Weight names, shapes, initialisation and the maths are PyTorch's. - Options go in a table. An unknown option, method or name is an error that suggests the nearest, so test for a feature with `rawget(ml, name)`. - Errors point at the line of your script that made the call. - The collector counts the memory of tensors, models and data sets. `local t <close> = ...` or `t:close()` frees any object at once, except for what a view or a model still uses.
---@return any
---@return any ...
function Tensor:close(...) end

---Joins its inputs along an axis.
---@param axis? any # The axis to join along.
---@return moonlet.Tensor
---@return any ...
function Tensor:concat(axis, ...) end

---Convolves N x C x H x W images with a filters x C / groups x height x width weight, and adds any bias.
---@param x2? any
---@param x3? any
---@param stride? any # The step from one window to the next: a number, or one for each axis.
---@param padding? any # Zeros around the input: a number, one for each axis, or two for each (top, bottom, left, right). 'same' keeps the size, but for the stride; conv1d's 'causal' pads the start alone.
---@param dilation? any # The step between the kernel's elements: a number, or one for each axis.
---@param groups? any # Splits the channels and filters into this many separate convolutions.
---@return moonlet.Tensor
---@return any ...
function Tensor:conv2d(x2, x3, stride, padding, dilation, groups, ...) end

---The cosine of x radians.
---@return moonlet.Tensor
---@return any ...
function Tensor:cos(...) end

---Softmax cross-entropy of logits, with classes on the last axis, against ids or probabilities. Takes class weights too.
---@param x2? any
---@param x3? any
---@param label_smoothing? any # The share of each label that is spread evenly over all classes.
---@param ignore? any # An id that counts for nothing, such as padding.
---@param probabilities? any # The output holds probabilities. Straight after a softmax, the loss still reads the logits.
---@return moonlet.Tensor
---@return any ...
function Tensor:cross_entropy(x2, x3, label_smoothing, ignore, probabilities, ...) end

---Each element plus those before it.
---@param axis? any # The axis to work along.
---@return moonlet.Tensor
---@return any ...
function Tensor:cumsum(axis, ...) end

---The same values, through which no gradient passes.
---@return moonlet.Tensor
---@return any ...
function Tensor:detach(...) end

---x / y, as floats.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:div(x2, ...) end

---a list of sizes; one size; the first; the number of axes; the type; the bytes
---@return any
---@return any ...
function Tensor:dtype(...) end

---x where it is positive, else alpha * (exp(x) - 1).
---@param alpha? any # Minus the lowest result.
---@return moonlet.Tensor
---@return any ...
function Tensor:elu(alpha, ...) end

---1 where x equals y, else 0, as u8.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:eq(x2, ...) end

---The error function.
---@return moonlet.Tensor
---@return any ...
function Tensor:erf(...) end

---e to the power x.
---@return moonlet.Tensor
---@return any ...
function Tensor:exp(...) end

---Repeats along new leading axes and axes of size 1.
---@param x2? any
---@param x3? any
---@param x4? any
---@param x5? any
---@param x6? any
---@param x7? any
---@param x8? any
---@param x9? any
---@param shape? any # The sizes; -1 keeps one. Any may be the size of an open axis.
---@return moonlet.Tensor
---@return any ...
function Tensor:expand(x2, x3, x4, x5, x6, x7, x8, x9, shape, ...) end

---One expert of a mixture, for inference. It takes a running sum and an input (N x T x F), the ids and shares of the chosen experts (N x T x K), and gate, up and down weights: its own, or stacks of all experts'. It reads them only if it was chosen.
---@param x2? any
---@param x3? any
---@param x4? any
---@param x5? any
---@param x6? any
---@param x7? any
---@param id? any # The expert's id.
---@return moonlet.Tensor
---@return any ...
function Tensor:expert(x2, x3, x4, x5, x6, x7, id, ...) end

---writes a number, a list or a tensor, with broadcasting; views see the change
---@param v? any
---@return moonlet.Tensor
---@return any ...
function Tensor:fill(v, ...) end

---Merges neighbouring axes.
---@param first? any # The first axis to merge.
---@param last? any # The last.
---@return moonlet.Tensor
---@return any ...
function Tensor:flatten(first, last, ...) end

---Reverses an axis.
---@param axis? any # The axis to reverse.
---@return moonlet.Tensor
---@return any ...
function Tensor:flip(axis, ...) end

---x, rounded down.
---@return moonlet.Tensor
---@return any ...
function Tensor:floor(...) end

---x / y, rounded down.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:floor_div(x2, ...) end

---For each id in the second input, the element with that id along an axis and the same place on the others.
---@param x2? any
---@param axis? any # The axis that the ids point along.
---@return moonlet.Tensor
---@return any ...
function Tensor:gather(x2, axis, ...) end

---1 where x >= y, else 0, as u8.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:ge(x2, ...) end

---x times the normal distribution function of x.
---@return moonlet.Tensor
---@return any ...
function Tensor:gelu(...) end

---Each feature's mean: N x T x F gives N x F. Takes lengths as a second input.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:global_avg_pool1d(x2, ...) end

---Each channel's mean: N x C x H x W gives N x C.
---@return moonlet.Tensor
---@return any ...
function Tensor:global_avg_pool2d(...) end

---Each feature's largest value: N x T x F gives N x F. Takes lengths as a second input.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:global_max_pool1d(x2, ...) end

---Each channel's largest value: N x C x H x W gives N x C.
---@return moonlet.Tensor
---@return any ...
function Tensor:global_max_pool2d(...) end

---1 where x > y, else 0, as u8.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:gt(x2, ...) end

---relu6(x + 3) / 6.
---@return moonlet.Tensor
---@return any ...
function Tensor:hardsigmoid(...) end

---x * relu6(x + 3) / 6.
---@return moonlet.Tensor
---@return any ...
function Tensor:hardswish(...) end

---Half the squared error where it is small, and linear beyond.
---@param x2? any
---@param delta? any # The error at which the loss turns from squared to linear.
---@return moonlet.Tensor
---@return any ...
function Tensor:huber(x2, delta, ...) end

---1 where x is NaN, else 0, as u8.
---@return moonlet.Tensor
---@return any ...
function Tensor:isnan(...) end

---one number; nested lists; text
---@return any
---@return any ...
function Tensor:item(...) end

---KL divergence of log-probabilities from the label's probabilities, summed over each sample and averaged over the batch.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:kl_divergence(x2, ...) end

---The mean absolute error.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:l1(x2, ...) end

---1 where x <= y, else 0, as u8.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:le(x2, ...) end

---x where it is positive, else slope * x.
---@param slope? any # Below zero.
---@return moonlet.Tensor
---@return any ...
function Tensor:leaky_relu(slope, ...) end

---x times the transpose of an outputs x inputs weight, plus any bias.
---@param x2? any
---@param x3? any
---@return moonlet.Tensor
---@return any ...
function Tensor:linear(x2, x3, ...) end

---The natural logarithm.
---@return moonlet.Tensor
---@return any ...
function Tensor:log(...) end

---log(1 + x), accurate for small x.
---@return moonlet.Tensor
---@return any ...
function Tensor:log1p(...) end

---log(sigmoid(x)), without underflow.
---@return moonlet.Tensor
---@return any ...
function Tensor:log_sigmoid(...) end

---log(softmax(x)), without underflow.
---@param axis? any # The axis to work along.
---@return moonlet.Tensor
---@return any ...
function Tensor:log_softmax(axis, ...) end

---log(sum(exp(x))), without overflow.
---@param axis? any # The axis to work along.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function Tensor:logsumexp(axis, keep, ...) end

---For each id in the second input, that entry of the first axis.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:lookup(x2, ...) end

---1 where x < y, else 0, as u8.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:lt(x2, ...) end

---The matrix product over the last two axes; the others broadcast.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:matmul(x2, ...) end

---The largest element; ties share the gradient.
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function Tensor:max(axis, keep, ...) end

---The largest value in each window of steps of N x T x F sequences.
---@param size? any # The window: a number, or one for each axis.
---@param stride? any # The step from one window to the next; by default, `size`.
---@param padding? any # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up.
---@param ceil_mode? any # Keeps a last window that overhangs the input.
---@return moonlet.Tensor
---@return any ...
function Tensor:max_pool1d(size, stride, padding, ceil_mode, ...) end

---The largest value in each window of N x C x H x W images.
---@param size? any # The window: a number, or one for each axis.
---@param stride? any # The step from one window to the next; by default, `size`.
---@param padding? any # Added on each side: at most half of `size`. "same" pads to give length / stride, rounded up.
---@param ceil_mode? any # Keeps a last window that overhangs the input.
---@return moonlet.Tensor
---@return any ...
function Tensor:max_pool2d(size, stride, padding, ceil_mode, ...) end

---The larger of x and y.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:maximum(x2, ...) end

---The mean; integers give f32.
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function Tensor:mean(axis, keep, ...) end

---The smallest element; ties share the gradient.
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function Tensor:min(axis, keep, ...) end

---The smaller of x and y.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:minimum(x2, ...) end

---x * tanh(softplus(x)).
---@return moonlet.Tensor
---@return any ...
function Tensor:mish(...) end

---The remainder of x / y, with the sign of y.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:mod(x2, ...) end

---The mean squared error.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:mse(x2, ...) end

---The product of two or more inputs.
---@return moonlet.Tensor
---@return any ...
function Tensor:mul(...) end

---a list of sizes; one size; the first; the number of axes; the type; the bytes
---@return any
---@return any ...
function Tensor:nbytes(...) end

---1 where x differs from y, else 0, as u8.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:ne(x2, ...) end

----x.
---@return moonlet.Tensor
---@return any ...
function Tensor:neg(...) end

---The p-norm of the elements.
---@param p? any # The order; math.huge gives the largest magnitude.
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function Tensor:norm(p, axis, keep, ...) end

---For each id, a row of zeros with a 1 at that id.
---@param classes? any # The size of the new axis.
---@return moonlet.Tensor
---@return any ...
function Tensor:one_hot(classes, ...) end

---Lengthens an axis with a constant.
---@param axis? any # The axis to lengthen.
---@param before? any # Entries added at the start.
---@param after? any # Entries added at the end.
---@param fill? any # Their value.
---@return moonlet.Tensor
---@return any ...
function Tensor:pad(axis, before, after, fill, ...) end

---Reorders the axes.
---@param axes? any # For each axis of the result, the axis that it comes from.
---@return moonlet.Tensor
---@return any ...
function Tensor:permute(axes, ...) end

---x to the power y.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:pow(x2, ...) end

---a list of sizes; one size; the first; the number of axes; the type; the bytes
---@return any
---@return any ...
function Tensor:rank(...) end

---1 / x.
---@return moonlet.Tensor
---@return any ...
function Tensor:reciprocal(...) end

---max(x, 0).
---@return moonlet.Tensor
---@return any ...
function Tensor:relu(...) end

---x, limited to the range from 0 to 6.
---@return moonlet.Tensor
---@return any ...
function Tensor:relu6(...) end

---The same elements, in order, in another shape.
---@param x2? any
---@param x3? any
---@param x4? any
---@param x5? any
---@param x6? any
---@param x7? any
---@param x8? any
---@param x9? any
---@param shape? any # The sizes. One may be -1, and any may be the size of an open axis.
---@return moonlet.Tensor
---@return any ...
function Tensor:reshape(x2, x3, x4, x5, x6, x7, x8, x9, shape, ...) end

---Turns pairs of features of N x T x F queries or keys by angles that grow with the step.
---@param heads? any # How many heads the features are split into.
---@param base? any # Pair k of a head of size D turns by t / base^(2k / D) at step t.
---@param interleaved? any # Pairs neighbouring features. By default a head's two halves are paired, as in Llama.
---@return moonlet.Tensor
---@return any ...
function Tensor:rotary_embedding(heads, base, interleaved, ...) end

---Like `rotary_embedding`, with the turns as a second input, which gets no gradient: T x a head's size, with each pair's cosine and sine in the pair's own places.
---@param x2? any
---@param interleaved? any # Pairs neighbouring features. By default a head's two halves are paired, as in Llama.
---@return moonlet.Tensor
---@return any ...
function Tensor:rotate(x2, interleaved, ...) end

---The nearest integer; ties go to the even one.
---@return moonlet.Tensor
---@return any ...
function Tensor:round(...) end

---1 / sqrt(x).
---@return moonlet.Tensor
---@return any ...
function Tensor:rsqrt(...) end

---a copy of those scales
---@return any
---@return any ...
function Tensor:scales(...) end

---One entry of an axis, without that axis.
---@param axis? any # The axis to drop.
---@param position? any # The entry to keep.
---@return moonlet.Tensor
---@return any ...
function Tensor:select(axis, position, ...) end

---ELU with the constants that keep mean and variance.
---@return moonlet.Tensor
---@return any ...
function Tensor:selu(...) end

---a list of sizes; one size; the first; the number of axes; the type; the bytes
---@return any
---@return any ...
function Tensor:shape(...) end

---1 / (1 + exp(-x)).
---@return moonlet.Tensor
---@return any ...
function Tensor:sigmoid(...) end

---Binary cross-entropy of each logit against a label from 0 to 1. Takes class weights too.
---@param x2? any
---@param x3? any
---@param pos_weight? any # The weight of a label of 1 against a label of 0.
---@param probabilities? any # The output holds probabilities. Straight after a sigmoid, the loss still reads the logits.
---@return moonlet.Tensor
---@return any ...
function Tensor:sigmoid_cross_entropy(x2, x3, pos_weight, probabilities, ...) end

---x * sigmoid(1.702 x).
---@return moonlet.Tensor
---@return any ...
function Tensor:sigmoid_gelu(...) end

----1, 0 or 1, by the sign of x.
---@return moonlet.Tensor
---@return any ...
function Tensor:sign(...) end

---x * sigmoid(x).
---@return moonlet.Tensor
---@return any ...
function Tensor:silu(...) end

---The sine of x radians.
---@return moonlet.Tensor
---@return any ...
function Tensor:sin(...) end

---The size of an axis; a symbol if the axis is open.
---@param axis? any # The axis to measure.
---@return moonlet.Tensor
---@return any ...
function Tensor:size(axis, ...) end

---A range of positions along an axis.
---@param x2? any
---@param x3? any
---@param axis? any # The axis to cut.
---@param first? any # The first position kept. It may be a symbol made from sizes.
---@param last? any # The last position kept; likewise.
---@return moonlet.Tensor
---@return any ...
function Tensor:slice(x2, x3, axis, first, last, ...) end

---exp(x), scaled to sum to 1.
---@param axis? any # The axis to work along.
---@return moonlet.Tensor
---@return any ...
function Tensor:softmax(axis, ...) end

---log(1 + exp(x)).
---@return moonlet.Tensor
---@return any ...
function Tensor:softplus(...) end

---Cuts an axis into parts, and gives each.
---@param axis? any # The axis to cut.
---@param parts? any # How many equal parts to make.
---@param sizes? any # Or the size of each part.
---@return moonlet.Tensor
---@return any ...
function Tensor:split(axis, parts, sizes, ...) end

---The square root.
---@return moonlet.Tensor
---@return any ...
function Tensor:sqrt(...) end

---x * x.
---@return moonlet.Tensor
---@return any ...
function Tensor:square(...) end

---Drops an axis of size 1.
---@param axis? any # The axis to drop.
---@return moonlet.Tensor
---@return any ...
function Tensor:squeeze(axis, ...) end

---Joins inputs of one shape along a new axis.
---@param axis? any # Its place in the result.
---@return moonlet.Tensor
---@return any ...
function Tensor:stack(axis, ...) end

---The standard deviation.
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@param correction? any # Taken off the number of elements before dividing by it.
---@return moonlet.Tensor
---@return any ...
function Tensor:std(axis, keep, correction, ...) end

---x - y.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:sub(x2, ...) end

---The sum; integers give i64.
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@return moonlet.Tensor
---@return any ...
function Tensor:sum(axis, keep, ...) end

---silu(x) * y.
---@param x2? any
---@return moonlet.Tensor
---@return any ...
function Tensor:swiglu(x2, ...) end

---The same as `silu`.
---@return moonlet.Tensor
---@return any ...
function Tensor:swish(...) end

---The tangent of x radians.
---@return moonlet.Tensor
---@return any ...
function Tensor:tan(...) end

---The hyperbolic tangent.
---@return moonlet.Tensor
---@return any ...
function Tensor:tanh(...) end

---GELU, approximated with tanh.
---@return moonlet.Tensor
---@return any ...
function Tensor:tanh_gelu(...) end

---Converts x; integer dtypes truncate and saturate.
---@param dtype? any # Of the result.
---@param scheme? any # What shares a scale in int4 and int8: by default a channel, which is a row.
---@param group? any # The values in a group, 32 by default.
---@return moonlet.Tensor
---@return any ...
function Tensor:to(dtype, scheme, group, ...) end

---the stored bytes
---@return any
---@return any ...
function Tensor:tobytes(...) end

---The k largest elements in order, and their ids from 0.
---@param k? any # How many to pick.
---@param axis? any # The axis to work along.
---@param largest? any # If false, picks the smallest.
---@return moonlet.Tensor
---@return any ...
function Tensor:topk(k, axis, largest, ...) end

---one number; nested lists; text
---@return any
---@return any ...
function Tensor:totable(...) end

---Swaps two axes.
---@param a? any # One axis.
---@param b? any # The other.
---@return moonlet.Tensor
---@return any ...
function Tensor:transpose(a, b, ...) end

---Inserts an axis of size 1.
---@param axis? any # Its place in the result.
---@return moonlet.Tensor
---@return any ...
function Tensor:unsqueeze(axis, ...) end

---Enlarges N x C x H x W images.
---@param scale? any # A whole factor, or one for each axis.
---@param mode? any # Bilinear treats pixels as areas, as PyTorch's align_corners=False does.
---@return moonlet.Tensor
---@return any ...
function Tensor:upsample2d(scale, mode, ...) end

---The variance.
---@param axis? any # One axis or a list; by default, all.
---@param keep? any # Reduced axes stay, with size 1.
---@param correction? any # Taken off the number of elements before dividing by it.
---@return moonlet.Tensor
---@return any ...
function Tensor:var(axis, keep, correction, ...) end

---The second input where the first is not 0, else the third.
---@param x2? any
---@param x3? any
---@return moonlet.Tensor
---@return any ...
function Tensor:where(x2, x3, ...) end

return ml
