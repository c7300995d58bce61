add_library(QopsPacking STATIC
  BlockPanels.cpp
  CutSlots.c
  GroupSlots.c
  SafeGroups.cpp
  )
