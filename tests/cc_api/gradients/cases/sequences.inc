{"CTCLoss", "x4,2,3 l3,2:0,0,0,1,1,0 i:1,1,0 i:4,2", Types::kDouble, 1, 1},
{"CTCLoss", "x4,1,3 l3,2:0,0,0,1,0,2 i:0,0,1 i:4, ctc_merge_repeated=false", Types::kDouble, 1, 1},
