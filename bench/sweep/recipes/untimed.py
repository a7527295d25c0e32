"""The ops that have no recipe, by the reason. Some files of recipes list their own."""

from sweep.recipes import arrays, images, linalg, optimizers, quantized, sparse, special

_REASONS = {
    "It passes a tensor on, or views it in another way.":
        """Identity IdentityN RefIdentity Snapshot StopGradient PreventGradient EnsureShape Reshape
        ExpandDims Squeeze Bitcast ReadVariableOp OptionalFromValue OptionalGetValue StackPushV2
        StackPopV2""",
    "It is a source, or its result follows from shapes alone.":
        """Const Placeholder PlaceholderV2 PlaceholderWithDefault FakeParam Shape ShapeN Rank Size
        ZerosLike OnesLike BroadcastArgs BroadcastGradientArgs ConcatOffset VariableShape""",
    "It makes, ends or asks about a resource or a list, and touches none of the elements.":
        """Variable VariableV2 VarHandleOp IsVariableInitialized VarIsInitializedOp
        DestroyResourceOp DisableCopyOnRead EmptyTensorList TensorListReserve TensorListResize
        TensorListLength TensorListElementShape
        TensorArrayV3 TensorArrayGradV3 TensorArrayGradWithShape
        TensorArraySizeV3 TensorArrayCloseV3 StackV2 StackCloseV2 OptionalNone OptionalHasValue
        HashTable HashTableV2 MutableHashTable MutableHashTableV2 MutableHashTableOfTensorsV2
        LookupTableSize LookupTableSizeV2""",
    "It works on a few scalars, or on a file's header.":
        """CountUpTo ResourceCountUpTo StatelessRandomGetAlg StatelessRandomGetKeyCounter
        StatelessRandomGetKeyCounterAlg ShardedFilename ExtractJpegShape""",
    "It steers a run. The race and the sweep's programs time loops.":
        """NoOp ControlTrigger Switch RefSwitch Merge RefMerge Enter RefEnter Exit RefExit
        NextIteration RefNextIteration LoopCond If StatelessIf Case StatelessCase While
        StatelessWhile PartitionedCall StatefulPartitionedCall""",
    "It writes a short report for a person to read.": "Assert Print PrintV2 StringFormat",
    "It reads or writes files, which is timed in bench/ways_in/.":
        """ReadFile WriteFile SaveV2 RestoreV2 Restore RestoreSlice MergeV2Checkpoints
        InitializeTableFromTextFile InitializeTableFromTextFileV2""",
    "It has the kernel of LookupTableImportV2, or of the op whose name has V2 added.":
        """InitializeTable InitializeTableV2 LookupTableFind LookupTableInsert LookupTableImport
        LookupTableExport TopK""",
}
_TABLES = [_REASONS, arrays.UNTIMED, images.UNTIMED, optimizers.UNTIMED, quantized.UNTIMED,
           sparse.UNTIMED, special.UNTIMED, linalg.UNTIMED]
UNTIMED = [op for reasons in _TABLES for ops in reasons.values() for op in ops.split()]
